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

# truehz itself needs only "read".
node {
  policy = "write"
}
