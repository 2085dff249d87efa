version: 1

# Manages the EKS clusters that are tagged trueup.dev/fleet=platform, and no others.
fleet: platform
regions: [eu-west-1, us-east-1]

# Undoes a hand edit within seconds, not at the next sweep. It is a function that always runs,
# and is billed for the whole month: see docs/performance.md in the trueup package.
watch: {}

# A change goes to dev, then to staging, then to the rest. One that fails is undone.
rollout:
  soak: 3m
  deadline: 5m
  waves:
    - name: dev
      clusters: env=dev
    - name: staging
      clusters: env=staging

# Charts are rendered for each of these, and for each set of values below. The clusters run the
# first, and `trueup upgrade check` judges the second.
kubernetesVersions: ["1.34", "1.35"]
variables:
  - values: {replicas: 1}
  - clusters: env=prod
    values: {replicas: 2}

# What the clusters need on the side of EKS. The roles and the secret have to exist.
addons:
  - name: eks-pod-identity-agent # at EKS's default version for each cluster's Kubernetes
podIdentities:
  - name: help-desk
    namespace: help-desk
    serviceAccount: help-desk
    role: arn:aws:iam::${trueup.cluster.account}:role/help-desk
accessEntries:
  - name: sre
    permissionSet: SRE
    policy: AmazonEKSViewPolicy
secrets:
  - name: mail
    namespaces: [help-desk]
    data:
      - from: help-desk/mail

bundles:
  # What every cluster has before any team arrives.
  - name: baseline
    path: ./baseline

  - name: storefront
    path: ./storefront
    namespace: shop
    clusters: env in (staging, prod) # a label selector over the cluster's tags
    dependsOn: [baseline]

  # A Helm chart. It adds a disruption budget only where it has more than one replica.
  - name: help-desk
    path: ./help-desk
    namespace: help-desk
    createNamespace: true
    dependsOn: [podIdentity/help-desk, secret/mail]
    helm:
      values:
        replicas: ${trueup.var.replicas}
        banner: The help desk of ${trueup.cluster.name}
