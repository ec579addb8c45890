# Beside node-policy.hcl, only for nodes that run `truehz apply --publish`. Such a node can change every entry of the sheet.
namespace "default" {
  variables {
    # With "destroy", a run that fails can take back an entry that it created.
    path "truehz/*" {
      capabilities = ["read", "write", "destroy"]
    }
  }
}
