variable "volatile" {
  default = false
}

variable "word" {
  default = "made-up-secret"
}

resource "null_resource" "clock" {
  triggers = { at = var.volatile ? timestamp() : "never" }
}

resource "null_resource" "follower" {
  count    = 1
  triggers = { clock = null_resource.clock.id }
}

provider "local" {
  alias = "other"
}

resource "local_file" "note" {
  provider          = local.other
  for_each          = { "a.b" = "café.txt" }
  filename          = each.value
  sensitive_content = "made-up-content"
}

module "part" {
  source = "./part"
  clock  = null_resource.clock.id
}

output "clock" {
  value = null_resource.clock.id
}

output "word" {
  value     = var.word
  sensitive = true
}
