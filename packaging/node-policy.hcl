# What a node needs for `truehz apply --sheet nomad:truehz/sheet` and for `truehz status`. It can change nothing.
# Before `apply` lowers a total, it counts the node's jobs in every namespace.
namespace "default" {
  capabilities = ["read-job"]

  variables {
    path "truehz/*" {
      capabilities = ["read"]
    }
  }
}

namespace "*" {
  capabilities = ["read-job"]
}

node {
  policy = "read"
}
