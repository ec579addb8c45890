# What an operator needs for `truehz fleet`, `fleet survey`, `fleet plan` and `sheet`.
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

node {
  policy = "read"
}
