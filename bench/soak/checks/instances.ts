import {
  DescribeInstancesCommand,
  EC2Client,
  type Instance,
  RunInstancesCommand,
  TerminateInstancesCommand,
} from "@aws-sdk/client-ec2";
import { instanceTags, tagOf } from "../../../functions/machine/tags.ts";
import { kinds } from "../release/objects.ts";
import type { World } from "../world/world.ts";
import type { Check } from "./check.ts";

const ec2Of = ({ stage }: World): EC2Client => new EC2Client(stage.aws.settings());
const isRunning = ({ State }: Instance): boolean => State?.Name !== "terminated";

/** Every one that was ever launched, whatever its tags. */
export async function allInstances(world: World): Promise<Instance[]> {
  const { Reservations = [] } = await ec2Of(world).send(new DescribeInstancesCommand());
  return Reservations.flatMap(({ Instances = [] }) => Instances);
}

async function violations(world: World): Promise<string[]> {
  const { kube } = world.prod.apiServer;
  const machines = await kube.list(kinds.Machine);
  const instances = await allInstances(world);
  const byMachine = Map.groupBy(instances, (each) => tagOf(each, instanceTags.machineUid));
  const found: string[] = [];
  for (const [uid, own] of byMachine) {
    const ids = own.map(({ InstanceId }) => InstanceId).join(" and ");
    const isWanted = machines.some(({ metadata }) => metadata.uid === uid);
    if (own.length > 1) found.push(`${ids} were launched for one Machine`);
    if (!isWanted && own.some(isRunning)) found.push(`${ids} runs without a Machine`);
  }
  for (const { metadata } of machines) {
    if (byMachine.get(metadata.uid)?.some(isRunning)) continue;
    found.push(`Machine ${metadata.name} has no running instance`);
  }
  return found;
}

async function launchLike(world: World, withTags: boolean): Promise<unknown> {
  const { ImageId, Tags } = (await allInstances(world)).find(isRunning) ?? {};
  const TagSpecifications = withTags ? [{ ResourceType: "instance" as const, Tags }] : undefined;
  const input = { ImageId, MinCount: 1, MaxCount: 1, TagSpecifications };
  return ec2Of(world).send(new RunInstancesCommand(input));
}

export const oneInstanceEach: Check = {
  name: "no second, leaked or lost instance",
  violations,
  plants: [
    (world) => launchLike(world, true),
    (world) => launchLike(world, false),
    async (world) => {
      const InstanceIds = (await allInstances(world)).flatMap(({ InstanceId }) => InstanceId ?? []);
      return ec2Of(world).send(new TerminateInstancesCommand({ InstanceIds }));
    },
  ],
};
