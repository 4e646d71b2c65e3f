# Each unit is a stack, named by its path. With DRIFTLOG_URL and DRIFTLOG_TOKEN set, in this folder:
#
#   export TF_HTTP_PASSWORD="$DRIFTLOG_TOKEN" TG_TF_PATH="$PWD/terraform-through-driftlog"
#   terragrunt run --all apply
#
# It is a variable because `run --all` can ignore `terraform_binary`. For OpenTofu, set DRIFTLOG_TERRAFORM=tofu.
locals {
  address = "${get_env("DRIFTLOG_URL")}/state/example/${path_relative_to_include()}"
}

remote_state {
  backend  = "http"
  generate = { path = "backend.tf", if_exists = "overwrite_terragrunt" }
  config = {
    address        = local.address
    lock_address   = local.address
    unlock_address = local.address
    username       = "terragrunt"
  }
}
