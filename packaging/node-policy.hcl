# What a node needs for `truehz apply --sheet nomad:truehz/sheet --publish`. Without --publish, leave out "write".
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
