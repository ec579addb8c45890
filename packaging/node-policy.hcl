# What a node needs for `truehz apply --sheet nomad:truehz/sheet --publish`, and for `truehz status`.
namespace "default" {
  # With read-job, `status` sees whether the node's jobs fit its total. Without it, it says that it could not check.
  capabilities = ["read-job"]

  variables {
    # Without --publish, leave out "write". With "destroy" too, a run that fails can take back an entry that it created.
    path "truehz/*" {
      capabilities = ["read", "write"]
    }
  }
}

namespace "*" {
  capabilities = ["read-job"]
}

node {
  policy = "read"
}
