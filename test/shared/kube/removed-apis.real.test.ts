import { expect, test } from "vitest";
import { kubernetesVersionOf } from "../../../shared/kube/discovery.ts";
import { removalsKnownThrough, removedIn } from "../../../shared/kube/removed-apis.ts";
import { minorOf } from "../../../shared/versions.ts";
import { passOn, useCluster } from "../../support/cluster.ts";

const cluster = await useCluster({
  audit: false,
  apiServerArgs: ["--runtime-config=api/beta=true", "--feature-gates=AllBeta=true"],
});

test("the table of removed APIs says what the API server's own warnings say", async () => {
  let warning: unknown;
  const { kube } = passOn(cluster.endpoint(), {
    through: (send) => async (request) => {
      const response = await send(request);
      warning = response.headers.warning;
      return response;
    },
  });
  const get = (path: string) => kube.send<any>({ method: "GET", path });
  // The server warns of a removal from three versions before it.
  const horizon = Math.min(minorOf(await kubernetesVersionOf(kube)) + 3, removalsKnownThrough);
  const known = (minor = Infinity) => (minor <= horizon ? minor : undefined);
  const warned: Record<string, number | undefined> = {};
  const tabled: typeof warned = {};

  const { groups } = await get("/apis");
  for (const { groupVersion: apiVersion } of groups.flatMap((each: any) => each.versions)) {
    for (const { name, kind, verbs } of (await get(`/apis/${apiVersion}`)).resources) {
      if (!verbs.includes("list")) continue;
      await get(`/apis/${apiVersion}/${name}`);
      const [, minor] = /unavailable in v1\.(\d+)/.exec(String(warning)) ?? [];
      warned[`${apiVersion} ${kind}`] = known(minor ? Number(minor) : undefined);
      tabled[`${apiVersion} ${kind}`] = known(removedIn({ apiVersion, kind }));
    }
  }

  expect(Object.values(warned).filter(Boolean)).not.toHaveLength(0);
  expect(tabled).toEqual(warned);
});
