# What an operator needs for `truehz fleet`, `fleet survey`, `fleet plan` and `sheet`, and to drain nodes.
namespace "default" {
  capabilities = ["list-jobs", "read-job", "submit-job", "read-logs"]

  variables {
    path "truehz/*" {
      capabilities = ["list", "read", "write", "destroy"]
    }
  }
}

namespace "*" {
  capabilities = ["list-jobs", "read-job"]
}

# truehz itself needs only "read" here, and nothing on agents. The rest is for `nomad node drain -self`.
node {
  policy = "write"
}

agent {
  policy = "read"
}
