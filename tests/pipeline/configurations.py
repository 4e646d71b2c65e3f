def data(name, value):
    return f'resource "terraform_data" "{name}" {{\n  input = {value}\n}}\n'


STABLE = data("a", '"one"')
VOLATILE = data("a", "timestamp()")
FROM_VARIABLE = 'variable "size" {}\n' + data("a", "var.size")

# The apply creates the file `started`, and goes on until the test creates `go`.
HELD = """
resource "terraform_data" "held" {
  provisioner "local-exec" {
    command = "touch started; for i in $(seq 1200); do [ -e go ] && break; sleep 0.1; done"
  }
}
"""
FAILING = """
resource "terraform_data" "broken" {
  provisioner "local-exec" {
    command = "exit 3"
  }
}
"""
