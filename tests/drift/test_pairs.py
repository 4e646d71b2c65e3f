"""What the remote returns against what is configured. The pairs are made up and model-labelled."""

import json

import pytest

from tests.drift.histories import CASES, pair_findings, said

ROLE = "arn:aws:iam::111122223333:role/"
PEM = "-----BEGIN CERTIFICATE-----\nMIIBszCC\nAVmgAwIB\n-----END CERTIFICATE-----"
GOOGLE = "https://www.googleapis.com/compute/v1/"
READ = {"Effect": "Allow", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": "*"}
DENY = {"Effect": "Deny", "Action": "s3:DeleteObject", "Resource": "*"}


def policy(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": list(statements)})


SAME_MEANING = [
    ("location", "northeurope", "North Europe"),
    ("location", "eastus2", "East US 2"),
    ("geo_locations", ["westus", "eastus"], ["West US", "East US"]),
    ("protocol", "tcp", "TCP"),
    ("protocol", "6", "tcp"),
    ("sku_name", "Standard_LRS", "standard_lrs"),
    ("email", "ann@example.com", "Ann@Example.com"),
    ("login", "octo-cat", "Octo-Cat"),
    ("color", "#ff00aa", "#FF00AA"),
    ("maintenance_window", "sun:05:00-sun:06:00", "Sun:05:00-Sun:06:00"),
    ("mac_address", "aa:bb:cc:00:11:22", "AA-BB-CC-00-11-22"),
    ("records", ["10 mail.example.com."], ["10 mail.example.com"]),
    ("value", "target.example.com.", "target.example.com"),
    ("content", '"v=spf1 -all"', "v=spf1 -all"),
    ("value", '"v=spf1 -all"', "v=spf1 -all"),
    ("value", "v=DKIM1; p=MIIBIjAN", '"v=DKIM1; p=MIIB" "IjAN"'),
    ("values", ['"acme-site-verification=x1"'], ["acme-site-verification=x1"]),
    ("description", "Runs nightly", "Runs nightly\n"),
    ("description", "Runs nightly", " Runs  nightly "),
    ("message", "Disk is full\nCall ops", "Disk is full\nCall ops\n"),
    ("query", "avg(last_5m):cpu{env:prod} > 90", "avg(last_5m):cpu{ env:prod }  > 90"),
    ("statement", "SELECT a, b FROM t", "SELECT a,\n       b\nFROM t;"),
    ("certificate", PEM, PEM.replace("\n", "\r\n") + "\r\n"),
    ("public_key", "ssh-ed25519 AAAAC3Nza", "ssh-ed25519 AAAAC3Nza ann@laptop\n"),
    ("key", "ssh-rsa AAAAB3Nza", "ssh-rsa AAAAB3Nza\n"),
    ("threshold", "90.0", "90"),
    ("spot_price", "0.050000", "0.05"),
    ("limit", "1e+06", "1000000"),
    ("port", 8080, "8080"),
    ("enabled", "true", "True"),
    ("file_permission", "644", "0644"),
    ("ttl", "1h0m0s", "60m"),
    ("interval", "PT1H30M", "PT90M"),
    ("retention", "604800s", "7d"),
    ("token_ttl", 3600, "1h"),
    ("timeout", "00:05:00", "PT5M"),
    ("cpu", "1", "1000m"),
    ("cpu", "500m", "0.5"),
    ("memory", "1Gi", "1024Mi"),
    ("storage", "1073741824", "1Gi"),
    ("limits", {"cpu": "2", "memory": "1536Mi"}, {"cpu": "2000m", "memory": "1.5Gi"}),
    ("expires_at", "2030-01-01T00:00:00.000Z", "2030-01-01T00:00:00Z"),
    ("end_date", "2030-01-01T00:00:00Z", "2030-01-01"),
    ("start", "2029-12-31T19:00:00-05:00", "2030-01-01T00:00:00Z"),
    ("address", "2001:db8::1", "2001:0DB8:0:0:0:0:0:1"),
    ("ip_rules", ["203.0.113.7"], ["203.0.113.7/32"]),
    ("address_prefix", "2001:db8::/64", "2001:db8:0:0::/64"),
    ("url", "https://example.com/", "https://Example.com:443"),
    ("definition", '{"a":1,"b":[true,null]}', '{\n  "b": [true, null],\n  "a": 1.0\n}'),
    ("xml_content", '<p a="1" b="2"><q/></p>', '<p b="2" a="1">\n  <q></q>\n</p>'),
    ("values", "a: 1\nb:\n- x\n", "# note\nb: ['x']\na: 1\n"),
    ("manifest", '{"a":{"b":"c"}}', "a:\n  b: c\n"),
    ("policy", policy(DENY, READ), policy(READ, DENY | {"Action": ["s3:DeleteObject"], "Sid": ""})),
    ("policy", *(policy({"Principal": {"AWS": it}}) for it in ("arn:aws:iam::111122223333:root", "111122223333"))),
    ("policy", policy({"Condition": {"Bool": {"tls": "false"}}}), policy({"Condition": {"Bool": {"tls": False}}})),
    ("policy", json.dumps({"Statement": READ}), json.dumps({"Statement": [READ]})),
    ("container_definitions", '[{"environment":[{"n":1},{"n":2}]}]', '[{"environment":[{"n":2},{"n":1}]}]'),
    ("subnet_ids", ["b", "a"], ["a", "b"]),
    ("rule", [{"priority": 2}, {"priority": 1}], [{"priority": 1}, {"priority": 2}]),
    ("scopes", "read,write", "write, read"),
    ("description", "", None),
    ("settings", [{"a": "", "b": 1}], [{"a": None, "b": 1}]),
    ("role", f"{ROLE}service/app", "app"),
    ("cluster", "main", "arn:aws:ecs:eu-west-1:111122223333:cluster/main"),
    ("kms_key", "arn:aws:kms:eu-west-1:111122223333:key/1234", "1234"),
    ("network", f"{GOOGLE}projects/p/global/networks/n", "projects/p/global/networks/n"),
    ("subnetwork", f"{GOOGLE}projects/p/regions/r/subnetworks/n", "n"),
    ("topic", "projects/p/topics/t", "t"),
    ("name", "\\052.example.com", "*.example.com"),
    ("start_time", "03:00", "3:00"),
    ("token_period", "24h0m0s", "1d"),
    ("expires", "Tue, 01 Jan 2030 00:00:00 GMT", "2030-01-01T00:00:00Z"),
    ("event_pattern", '{"source":["b","a"]}', '{"source":["a","b"]}'),
    ("policy", "%7B%22Statement%22%3A%5B%5D%7D", '{"Statement":[]}'),
    ("secret_arn", "arn:aws:secretsmanager:eu-west-1:111122223333:secret:db-AbC123", "db"),
    ("image", "docker.io/library/nginx:latest", "nginx"),
    ("engine_version", "8.0.35", "8.0"),
    ("runtime_version", "15.4-alpine", "15-alpine"),
    ("runtime_version", "agent-4.2.1-jdk-21.0.2", "agent-latest-jdk-21"),
    ("topic", "projects/482910/topics/orders", "projects/shop-prod/topics/orders"),
    ("topic", "projects/shop/topics/orders", "v1/projects/shop/topics/orders"),
    ("disk", f"{GOOGLE}projects/shop/global/images/base", "shop/base"),
    ("disk", f"{GOOGLE}projects/shop/global/images/base-3-oak-v20300101", "family/base-3"),
    ("range", "10.8.0.0/20", "/20"),
    ("public_key", "ssh-ed25519 AAAAC3NzaC1lZDI1", "ssh-ed25519 AAAAC3Nz\n  aC1lZDI1 ann@laptop\n"),
    ("blob", "Zm9vYmFyYg==", "Zm9vYm\nFyYg==\n"),
    ("user_data", "ZWNobyBoaQ==", "echo hi"),
    ("markup", '<a><b c="@(f(&quot;x&quot;))"/></a>', '<a>\n  <b c="@(f("x"))"/>\n</a>'),
    ("policy", policy(READ), policy(READ | {"Effect": "allow", "Principal": {"AWS": []}, "Condition": {}})),
    ("policy", policy(READ | {"Principal": "*"}), policy(READ | {"Principal": {"AWS": "*"}})),
    ("policy_data", *(json.dumps({"bindings": [{"role": "r", "members": it}]}) for it in (["a", "b"], ["b", "a"]))),
]

LOOK_ALIKES = [
    ("cpu", "250m", "1000m"),
    ("memory", "500M", "500m"),
    ("memory", "1G", "1Gi"),
    ("cpu", "60", "1m"),
    ("ttl", "1m", "1M"),
    ("ttl", "3600", "2h"),
    ("engine_version", "1.1", "1.10"),
    ("account", "12345", "012345"),
    ("amount", "9007199254740992", "9007199254740993"),
    ("start", "2030-01-01T09:00:00Z", "2030-01-01T09:00:00+01:00"),
    ("start", "2030-01-01T09:00:00Z", "2030-01-01T09:00:00.000000001Z"),
    ("cidr", "10.0.0.0/16", "10.0.0.0/24"),
    ("address", "10.0.0.0/24", "10.0.0.5/24"),
    ("name", "nightly-build", "nightly-build-runner"),
    ("retries", 0, None),
    ("public", False, None),
    ("enabled", None, False),
    ("groups", ["a"], []),
    ("groups", ["a"], ["a", "a"]),
    ("password", "hunter2", "Hunter2"),
    ("client_secret", "abc", "abc\n"),
    ("value", "production", "Production"),
    ("value", '"production"', "production"),
    ("key", "Reports/a.csv", "reports/a.csv"),
    ("prefix", "logs", "logs/"),
    ("path", "/Admin", "/admin"),
    ("url", "https://example.com/Hook", "https://example.com/hook"),
    ("tags", {"Env": "prod"}, {"Env": "Prod"}),
    ("tags", {"Release": "1.0"}, {"Release": "1"}),
    ("tags", {"env": "a"}, {"Env": "a"}),
    ("environment", [{"variables": {"MODE": "fast"}}], [{"variables": {"MODE": "FAST"}}]),
    ("user_data", "if x:\n  a\nb", "if x:\n  a\n  b"),
    ("startup_script", "rm -rf /tmp/x", "rm -rf  /tmp/X"),
    ("content", "if x:\n  a\nb\n", "if x:\n  a\n  b\n"),
    ("query", "name = 'a b'", "name = 'a  b'"),
    ("description", "It is done", "It is done."),
    ("command", ["b", "a"], ["a", "b"]),
    ("dns_servers", ["10.0.0.2", "10.0.0.1"], ["10.0.0.1", "10.0.0.2"]),
    ("ordered_cache_behavior", [{"p": "*"}, {"p": "/api"}], [{"p": "/api"}, {"p": "*"}]),
    ("definition", '{"stages":["b","a"]}', '{"stages":["a","b"]}'),
    ("definition", '{"Name":"a"}', '{"name":"a"}'),
    ("definition", '{"name":"A"}', '{"name":"a"}'),
    ("definition", '{"on":1}', '{"on":true}'),
    ("values", "a:\n  b: 1\nc: 2\n", "a:\n  b: 1\n  c: 2\n"),
    ("xml_content", "<p><b/><a/></p>", "<p><a/><b/></p>"),
    ("policy", policy(DENY, READ | {"Action": ["s3:ListBucket", "s3:*"]}), policy(READ, DENY)),
    ("policy", policy(READ | {"Resource": "arn:aws:s3:::b/A"}), policy(READ | {"Resource": "arn:aws:s3:::b/a"})),
    ("policy", policy(READ | {"Effect": "Deny"}), policy(READ)),
    ("role", f"{ROLE}app", "arn:aws:iam::999988887777:role/app"),
    ("role", f"{ROLE}super-app", "app"),
    ("network", f"{GOOGLE}projects/other/global/networks/n", "projects/p/global/networks/n"),
    ("target", "https://example.com/x/hook", "hook"),
    ("source", "a.TXT", "a.txt"),
    ("image", "nginx:1.25", "nginx"),
    ("engine_version", "8.0", "8.0.35"),
    ("engine_version", "8.10.1", "8.1"),
    ("engine_version", "8.0.1-rc1", "8.0"),
    ("engine_version", "15.4-slim", "15-alpine"),
    ("topic", "projects/482910/topics/orders", "projects/482911/topics/orders"),
    ("disk", f"{GOOGLE}projects/shop/global/images/base-3-oak-arm64-v20300101", "family/base-3"),
    ("disk", f"{GOOGLE}projects/shop/global/images/base-30-oak-v20300101", "family/base-3"),
    ("disk", f"{GOOGLE}projects/shop/global/images/base-3-oak-v20300101", "other/base-3"),
    ("cidr", "10.0.0.0/24", "10.0.0.5/24"),
    ("range", "10.8.0.0/20", "/2"),
    ("public_key", "ssh-ed25519 AAAAC3Nza", "ssh-ed25519 AAAAC3Nza\nssh-ed25519 AAAAC3Nzb"),
    ("member", "subject:buildBot", "subject:buildbot"),
    ("secret_string", '{"a":"x","b":"y"}', '{"b": "y", "a": "x"}'),
    ("user_data", '{"a":1,"b":2}', '{"b":2,"a":1}'),
    ("script", "echo hi", "echo hi\n"),
    ("settings", {"LOG_LEVEL": "warn"}, {"LOG_LEVEL": "WARN"}),
    ("definition", '{"port":"80"}', '{"port":80}'),
    ("definition", '{"selector":{}}', "{}"),
    ("definition", '{"bindings":[],"jobs":["b","a"]}', '{"bindings":[],"jobs":["a","b"]}'),
    ("definition", '{"Name":"n","Statement":["b","a"]}', '{"Name":"n","Statement":["a","b"]}'),
    ("setting", *([{"name": "a", "value": it} for it in order] for order in ("xy", "yx"))),
    ("event_pattern", '{"n":[{"numeric":[">",1,"<",9]}]}', '{"n":[{"numeric":["<",1,">",9]}]}'),
    ("policy", *(policy({"Effect": "Allow", "Action": "sts:*", "Principal": it}) for it in ("*", {"AWS": "*"}))),
    ("policy", policy(DENY | {"Principal": "*"}), policy(DENY | {"Principal": {"AWS": "*"}})),
    ("policy", policy(READ | {"Condition": {"IpAddress": {"aws:SourceIp": []}}}), policy(READ)),
]

OTHER_CAUSES = [
    ("server-default", "create", "timeout", 30, None),
    ("server-default", "create", "labels", {"a": "1", "goog-managed": "true"}, {"a": "1"}),
    ("server-default", "create", "zones", ["a", "b"], ["a"]),
    ("unexplained", "create", "scopes", ["openid", "read"], ["read"]),
    ("server-default", "create", "rule", [{"id": "a", "status": "on"}], [{"id": "a", "status": None}]),
    ("server-default", "create", "retry", [{"count": 3}], []),
    ("server-default", "create", "values", "a: 1\nb: 2\n", "a: 1\n"),
    ("server-default", "create", "spec", '{"ports":[{"n":80,"proto":"TCP"}]}', '{"ports":[{"n":80}]}'),
    ("server-default", "create", "xml", '<a><b/><c d="1"/></a>', "<a><b/></a>"),
    ("not-persisted", "create", "url", "https://app:xxxxx@db.example.com/main", "https://app:pw@db.example.com/main"),
    ("not-persisted", "create", "token", "<redacted>", "made-up"),
    ("not-persisted", "create", "api_key", "****5678", "12345678"),
    ("not-persisted", "create", "config", '{"pw":"******","u":"a"}', '{"pw":"x","u":"a"}'),
    ("not-persisted", "create", "password", None, "made-up"),
    ("not-persisted", "create", "archived", False, True),
    ("not-persisted", "create", "topics", ["a"], ["a", "b"]),
    ("not-persisted", "update", "security_groups", ["sg-1"], []),
    ("not-persisted", "update", "size", 10, 20),
    ("value-overridden", "create", "ttl", 60, 1),
    ("value-overridden", "create", "weight", 0.33, 0.333),
    ("value-overridden", "create", "rule", [{"n": "a", "priority": 1}], [{"n": "a", "priority": 10}]),
    ("unexplained", "create", "zones", ["a", "c"], ["a", "b"]),
    ("changed-outside", "later", "description", "", "Runs nightly"),
    ("changed-outside", "later", "display_name", "ops team", "Ops Team"),
    ("changed-outside", "later", "origins", [{"h": "b"}, {"h": "a"}], [{"h": "a"}, {"h": "b"}]),
    ("changed-outside", "later", "location", "westeurope", "West Europe"),
    ("changed-outside", "later", "policy", policy(DENY, READ), policy(READ, DENY)),
]

RECORDED = [json.loads(line) for line in (CASES / "pairs.jsonl").read_text().splitlines()]


def causes(attribute, history, remote, configured):
    return {it.cause for it in pair_findings(f"x_thing.{attribute}", history, remote, configured)}


@pytest.mark.parametrize("pair", RECORDED, ids=lambda pair: pair["name"])
def test_pairs_in_the_shape_of_bug_reports(pair):
    (found,) = pair_findings(pair["name"], pair["history"], pair["remote"], pair["configured"])
    assert found.cause in pair["cause"]


@pytest.mark.parametrize(("attribute", "remote", "configured"), SAME_MEANING)
def test_another_spelling_is_normalization(attribute, remote, configured):
    assert causes(attribute, "create", remote, configured) == {"normalization"}


@pytest.mark.parametrize(("attribute", "remote", "configured"), LOOK_ALIKES)
def test_a_real_change_is_never_called_harmless(attribute, remote, configured):
    at_first = causes(attribute, "create", remote, configured)
    assert at_first
    assert at_first <= {"server-default", "not-persisted", "value-overridden", "unexplained"}
    assert causes(attribute, "update", remote, configured) == {"not-persisted"}
    assert causes(attribute, "later", remote, configured) == {"changed-outside"}


@pytest.mark.parametrize(("cause", "history", "attribute", "remote", "configured"), OTHER_CAUSES)
def test_history_tells_the_other_causes_apart(cause, history, attribute, remote, configured):
    assert causes(attribute, history, remote, configured) == {cause}


def test_the_one_real_edit_in_a_shuffled_policy_is_shown():
    edited = policy(DENY, READ | {"Action": ["s3:ListBucket", "s3:GetObject", "iam:*"]})
    (found,) = pair_findings("x_thing.policy", "later", edited, policy(READ, DENY))
    assert 'Apart from policy form, only the remote side has "iam:*"' in said(found)


def test_an_order_that_nothing_proves_free_is_said_to_be_in_doubt():
    (found,) = pair_findings("x_thing.zones", "create", ["b", "a"], ["a", "b"])
    assert "if its order is precedence" in said(found)


@pytest.mark.parametrize(
    "text",
    [
        "a: &a [x, x]\n" + "".join(f"k{n}: &a [*a, *a]\n" for n in range(60)),
        "a:\n  " + "[" * 50_000,
        "[" * 50_000,
        '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>',
        "<a>" * 5000 + "</a>" * 5000,
        "1e999999999",
        "9" * 5000,
        "0000-00-00T99:00:00+99",
    ],
    ids=range(8),
)
def test_a_document_that_cannot_be_read_is_compared_as_text(text):
    assert causes("body", "create", text, f"{text}1") == {"value-overridden"}
