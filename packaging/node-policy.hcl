# What a node needs for `truehz apply --sheet nomad:truehz/sheet --publish`. Without --publish, leave out "write".
# With "destroy" too, a run that fails can take back an entry that it has just created.
namespace "default" {
  variables {
    path "truehz/sheet/*" {
      capabilities = ["read", "write"]
    }
  }
}

# Only for `truehz status`.
node {
  policy = "read"
}
