import assert from "node:assert/strict";
import { mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { checkout } from "../../ensure-built.ts";
import { say, type Scene } from "../scene.ts";

export const pageFile = join(checkout, ".stage/status.html");

export const statusPage: Scene = {
  title: "One page shows the fleet, and why its rollout stopped",
  async play({ stage, project }) {
    mkdirSync(dirname(pageFile), { recursive: true });
    say("$ trueup status --html status.html");
    const { code, stderr } = await stage.cli(["status", "--html", pageFile], {
      cwd: project.folder,
    });
    assert.equal(code, 1, stderr);
    assert.match(readFileSync(pageFile, "utf8"), /Halted and undone/);
    say(`Open ${pageFile} in a browser.`);
  },
};
