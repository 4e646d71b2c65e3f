variable "network_id" {}

resource "terraform_data" "app" {
  input = var.network_id
}
