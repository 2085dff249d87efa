import {
  CreateSubnetCommand,
  CreateVpcCommand,
  DescribeImagesCommand,
  DescribeInstancesCommand,
  EC2Client,
} from "@aws-sdk/client-ec2";
import { CreateInstanceProfileCommand, IAMClient } from "@aws-sdk/client-iam";
import { afterAll, afterEach } from "vitest";
import { startEc2 } from "../../../support/ec2.ts";
import { borrowMoto } from "../../../support/moto-pool.ts";

/** An account with a subnet in each of two zones, an image and the instance profile `node`. */
export async function useAccount() {
  const moto = await borrowMoto();
  const ec2 = await startEc2(moto.endpoint);
  afterEach(() => ec2.reset());
  afterAll(() => Promise.all([ec2.stop(), moto.stop()]));
  // This client calls moto directly, so it sees instances that the simulated read lag hides.
  const admin = new EC2Client({ ...moto.settings });
  const { Vpc } = await admin.send(new CreateVpcCommand({ CidrBlock: "10.0.0.0/16" }));
  const subnets: string[] = [];
  for (const [at, zone] of ["us-east-1a", "us-east-1b"].entries()) {
    const { Subnet } = await admin.send(
      new CreateSubnetCommand({
        VpcId: Vpc!.VpcId,
        CidrBlock: `10.0.${at}.0/24`,
        AvailabilityZone: zone,
        TagSpecifications: [
          { ResourceType: "subnet", Tags: [{ Key: "Name", Value: `private-${zone}` }] },
        ],
      }),
    );
    subnets.push(Subnet!.SubnetId!);
  }
  const iam = new IAMClient({ ...moto.settings });
  await iam.send(new CreateInstanceProfileCommand({ InstanceProfileName: "node" }));
  // These are Canonical's. moto would take seconds to list all of its images.
  const { Images } = await admin.send(new DescribeImagesCommand({ Owners: ["099720109477"] }));
  const image = Images![0]!;

  return {
    moto,
    ec2,
    admin,
    iam,
    image,
    subnets,
    vpcId: Vpc!.VpcId!,
    ec2Spec: (more: object = {}) => ({
      kind: "AWSMachineProviderConfig",
      ami: { id: image.ImageId },
      instanceType: "m5.large",
      subnet: { id: subnets[0] },
      userDataSecret: { name: "user-data" },
      ...more,
    }),
    /** The cluster's instances that are not terminated. */
    instancesOf: async (clusterArn: string) => {
      const Filters = [
        { Name: "tag:trueup.dev/cluster", Values: [clusterArn] },
        { Name: "instance-state-name", Values: ["running", "stopped"] },
      ];
      const { Reservations = [] } = await admin.send(new DescribeInstancesCommand({ Filters }));
      return Reservations.flatMap(({ Instances = [] }) => Instances);
    },
  };
}
