benchmarks: [templates/*.txt]
djl: {extends: .github/bench/djl.yaml}
remote:
  allow: ["s3://acme-benchmarks/templates/", "https://raw.githubusercontent.com/acme/benchmarks/main/"]

runners:
  accelerator:
    ec2:
      types: [g5.2xlarge]
      # An image with Docker, Java, and the drivers for every type that you dispatch to.
      ami: /benchmarks/ami
      disk: 500g
      instance-profile: benchmarks # lets the server read models from S3
    requires: [java]
    setup: curl -fsSL --retry 3 -o awscurl https://publish.djl.ai/awscurl/awscurl && chmod +x awscurl

record:
  dynamodb: {table: Benchmarks}
  cloudwatch: {namespace: Benchmarks}
