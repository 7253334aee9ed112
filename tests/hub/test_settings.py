import subprocess
import sys

import pytest
import yaml

from gpu_inventory.config.load import load_settings
from gpu_inventory.core.basics.errors import InputError
from tests.support.daemons import command

NATS = {"url": "nats://127.0.0.1:1"}
EU = {"name": "eu", "url": "http://127.0.0.1:1"}


@pytest.mark.parametrize(
    ("config", "said"),
    [
        ({"members": [EU, EU]}, "members[1]: two members are named eu"),
        ({"members": [{"name": "lab"}]}, "members[0]: give its url"),
        ({"members": [EU | {"name": "a.>"}]}, "members[0].name: use lower-case letters"),
        ({"members": [EU | {"name": "a\n"}]}, "line break"),
        ({"members": [EU | {"url": "gpus.example.com"}]}, "url must look like https://"),
        ({"members": [EU | {"url": "http://h:port"}]}, "url must look like"),
        ({"members": [EU | {"url": "https://me:s3cret@h"}]}, "put a token in token_file"),
        ({"members": [EU | {"ca_file": "ca"}]}, "ca_file needs"),
        ({"members": [{"name": "a", "token_file": "t"}], "nats": NATS}, "in the section nats"),
        ({"members": [{"name": "a"}], "nats": NATS | {"member": "a"}}, "cannot list itself"),
        ({"members": [EU], "holds": {"order": "oldest_first"}}, "holds.order"),
        ({"nats": {"url": "http://me:s3cret@h"}}, "nats: url must look like tls://"),
        ({"nats": NATS | {"holds": True}}, "give its name in nats.member"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_cause(tmp_path, config, said):
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    with pytest.raises(InputError) as raised:
        load_settings(path, {})
    assert said in str(raised.value) and "s3cret" not in str(raised.value)


def test_commands_say_what_a_hub_s_config_lacks(tmp_path):
    config = {"members": [EU], "nats": NATS | {"credentials_file": "config.yaml"}}
    (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    assert "no user's NKey seed" in command("serve", "--config", path, code=2).stderr
    assert "give --server" in command("status", "--config", path, code=2).stderr


def test_nats_is_imported_only_where_it_is_configured():
    script = "import sys, gpu_inventory.app.daemon; sys.exit('nats' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
