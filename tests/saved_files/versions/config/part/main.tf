variable "clock" {}

data "null_data_source" "fixed" {
  inputs = { name = "part" }
}

resource "null_resource" "inner" {
  triggers = { clock = var.clock, name = data.null_data_source.fixed.outputs.name }
}
