const collator = new Intl.Collator("en", { numeric: true });

const partsOf = (version: string): string[] => version.replace(/^v|\+.*/g, "").split(/-(.*)/);

/** Orders versions, the latest first. It compares numbers as numbers, and `1.0.0` is later than `1.0.0-rc1`. */
export function laterFirst(a: string, b: string): number {
  const [[coreA = "", tagA], [coreB = "", tagB]] = [partsOf(a), partsOf(b)];
  const byTag = tagA && tagB ? collator.compare(tagB, tagA) : Number(!tagB) - Number(!tagA);
  return collator.compare(coreB, coreA) || byTag;
}

export const isLater = (a = "", b = ""): boolean => laterFirst(a, b) < 0;

/** The minor number of a Kubernetes version: 34 for `1.34`. */
export const minorOf = (version = "1.0"): number => Number(version.split(".")[1]);

/** EKS's guide has these add-ons move one minor version of their own at a time, both up and down. */
export const movingInSteps = ["vpc-cni", "eks-pod-identity-agent"];
