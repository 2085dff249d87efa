import pMap from "p-map";
import { type Check, hasFailed } from "../../../shared/doctor/check.ts";
import { AwsError } from "../../../shared/aws/clients.ts";
import { clusterId } from "../../../shared/contracts/cluster.ts";
import { describeCluster } from "../../../shared/clusters/eks.ts";
import { counted } from "../../../shared/wording.ts";
import { registeredRegion } from "../../../shared/config/selector.ts";
import { checkExpiry } from "./registered.ts";
import { misuse } from "../../command.ts";
import {
  type ExitCode,
  exitCode,
  paint,
  print,
  printJson,
  problemLine,
  progress,
} from "../../terminal.ts";
import { openFleet } from "../locate.ts";
import type { FleetOptions } from "../options.ts";
import { isCalled, pickCluster } from "../pick-cluster.ts";
import { table } from "../../table.ts";
import type { ClusterAddress } from "./enrolment.ts";
import { examine, isOutOfTouch, type Examination, prepareExamination } from "./examine.ts";
import { problemsIn, resultMarks } from "./results.ts";

/** When many clusters fail together, they do so for the same few reasons. */
const mostExamined = 10;
const addressPattern =
  /^(?:arn:[\w-]+:eks:(?<arnRegion>[a-z0-9-]+):(?<arnAccount>\d{12}):cluster\/|(?:(?<account>\d{12})\/)?(?<region>[a-z0-9-]+)\/)?(?<name>[A-Za-z0-9][\w-]{0,99})$/;

/** With no name it takes the clusters that the fleet is out of touch with. */
export async function doctor(
  name: string | undefined,
  options: FleetOptions & { readonly direct?: boolean },
): Promise<ExitCode> {
  const deployed = await openFleet(options);
  const direct = options.direct ?? false;
  const examination = await prepareExamination(deployed, direct);
  const { overview, members } = examination;
  const ailing = new Set(
    overview.clusters
      .filter(
        (view) =>
          view.functions.some((each) => isOutOfTouch(deployed.deployment, each)) ||
          hasFailed(checkExpiry(view, examination.ofWatcher)),
      )
      .map(({ id }) => id),
  );
  const chosen =
    name === undefined
      ? members.filter((each) => ailing.has(clusterId(each)))
      : [await addressOf(examination, name)];

  const clusters = await pMap(
    chosen.slice(0, mostExamined),
    async (at) => {
      progress(
        `Examining ${at.name} ${direct ? "from here, as you" : "from the fleet, as bundle"}`,
      );
      const { account, region } = at;
      return { name: at.name, account, region, checks: await examine(examination, at) };
    },
    { concurrency: 5 },
  );
  const omitted = chosen.length - clusters.length;
  const problems = name === undefined ? [...overview.problems, ...overview.warnings] : [];
  const ok = problems.length + omitted === 0 && !clusters.some(({ checks }) => hasFailed(checks));

  if (options.json) printJson({ ok, direct, clusters, omitted, problems });
  else {
    print([
      ...clusters.flatMap((each) => [
        paint("bold", `${each.name} (${each.account}/${each.region})`),
        ...checkLines(each.checks),
        "",
      ]),
      ...problems.map((problem) => problemLine("problem", problem)),
      ...(omitted > 0 ? [`Not examined: ${counted(omitted, "more cluster")}.`] : []),
      ...(ok ? ["Nothing is in the fleet's way."] : []),
    ]);
  }
  return ok ? exitCode.inSync : exitCode.notInSync;
}

/** The cluster may well be unknown to the fleet: that can be the very thing to explain. */
async function addressOf(
  { fleet, config, members }: Examination,
  wanted: string,
): Promise<ClusterAddress> {
  if (members.some((each) => isCalled(each, wanted))) return pickCluster(members, wanted);
  const parts = addressPattern.exec(wanted)?.groups;
  if (parts?.name === undefined) {
    const fix = "Write NAME, REGION/NAME, ACCOUNT/REGION/NAME or its ARN";
    throw misuse(`cluster ${wanted}`, "that is no cluster's name", fix);
  }
  const { name, arnAccount, arnRegion, account = arnAccount, region = arnRegion } = parts;
  const base = { partition: fleet.partition, account: account ?? fleet.account, name };
  if (region !== undefined) return { ...base, region };
  if (config.registeredClusters?.some((each) => each.name === name))
    return { ...base, region: registeredRegion };
  for (const each of new Set([...config.regions, fleet.aws.home.region])) {
    const at = { ...base, region: each };
    const isThere = await describeCluster(fleet.aws, at, fleet.signal).catch((error: unknown) => {
      if (!(error instanceof AwsError)) throw error;
    });
    if (isThere) return at;
  }
  return { ...base, region: config.regions[0] ?? fleet.aws.home.region };
}

function checkLines(checks: readonly Check[]): string[] {
  const rows = checks.map((check) => [
    resultMarks[check.result],
    check.name,
    check.result === "failed" ? check.problem.code : check.note,
  ]);
  return [
    ...table(rows).map((line) => `  ${line}`),
    ...problemsIn(checks).flatMap((problem) => ["", problemLine("problem", problem)]),
  ];
}
