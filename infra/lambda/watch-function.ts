import { Duration, Stack } from "aws-cdk-lib";
import { Rule, RuleTargetInput, Schedule } from "aws-cdk-lib/aws-events";
import { LambdaFunction } from "aws-cdk-lib/aws-events-targets";
import { Policy, PolicyStatement } from "aws-cdk-lib/aws-iam";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import type { Construct } from "constructs";
import type { Config } from "../../shared/config/schema.ts";
import type { DeployedWatch } from "../../shared/contracts/wiring.ts";
import type { Principal } from "../../shared/contracts/rights.ts";
import type { Kind } from "../../shared/kind/definition.ts";
import { kubeconfigsOf } from "../../shared/kind/registered.ts";
import {
  accountGrants,
  memberGrants,
  notificationGrants,
  sendGrant,
  watchGrants,
} from "../iam/grants.ts";
import { describeFunction } from "../iam/describe-function.ts";
import { FleetFunction, type CommonProps } from "./fleet-function.ts";
import type { ReconcilerFunction } from "./reconciler-function.ts";

interface WatchFunctionProps extends CommonProps {
  readonly definition: Kind;
  readonly config: Config;
  readonly dispatchQueue: IQueue;
  readonly reconcilers: readonly ReconcilerFunction[];
}

/** The function that always runs. It has no queue: its schedule invokes it. */
export class WatchFunction extends FleetFunction {
  readonly principal: Principal;
  readonly deployed: DeployedWatch;

  constructor(scope: Construct, props: WatchFunctionProps) {
    const { definition, config, storage, reconcilers, dispatchQueue } = props;
    super(scope, { ...props, shape: definition, reachesClusters: true });
    const interested = reconcilers.flatMap(({ definition: { name, interest }, queue }) =>
      interest === undefined ? [] : [{ name, interest, queue }],
    );
    const { principal, deployed } = describeFunction(this.role, definition, config);
    this.principal = principal;
    this.deployed = {
      ...deployed,
      interests: Object.fromEntries(interested.map(({ name, interest }) => [name, interest])),
    };

    // glibc would give each of V8's threads its own pool of memory, and never return what is in it.
    this.function.addEnvironment("MALLOC_ARENA_MAX", "1");

    // The next tick of the schedule is a better retry than any that Lambda or EventBridge could make.
    const noRetries = { retryAttempts: 0, maxEventAge: Duration.minutes(1) };
    const event = RuleTargetInput.fromObject({ version: 1 });
    this.function.configureAsyncInvoke(noRetries);
    new Rule(this, "Schedule", {
      description: this.description,
      schedule: Schedule.expression(definition.schedule),
      targets: [new LambdaFunction(this.function, { event, ...noRetries })],
    });

    const { partition, account, region: homeRegion } = Stack.of(this);
    this.allow([
      ...watchGrants(storage),
      ...accountGrants(definition, config, { partition, account, homeRegion }, []),
      ...memberGrants(config, partition, definition.name),
      // It notifies only of a kubeconfig that is about to expire.
      ...(kubeconfigsOf(definition, config).length > 0
        ? notificationGrants(storage, definition.name, dispatchQueue)
        : []),
      sendGrant(interested.map(({ queue }) => queue)),
    ]);
    // Not in the role's default policy, which has to exist before the function that this names.
    new Policy(this, "StartOthers", {
      roles: [this.role],
      statements: [
        new PolicyStatement({
          actions: ["lambda:InvokeFunction"],
          resources: [this.function.functionArn],
        }),
      ],
    });
  }
}
