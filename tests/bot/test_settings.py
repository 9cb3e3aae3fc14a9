from pathlib import Path

import pytest

from sociolect.bot.settings import Settings, load_settings
from sociolect.engines import SociolectError

ROOT = Path(__file__).parents[2]


def test_the_shipped_file_holds_the_defaults():
    shipped = load_settings(ROOT / "bot.toml")
    assert shipped == Settings(data_dir=ROOT / "data", engines={"glba": {}})
    assert not shipped.training.use_discord_logs


def test_the_environment_wins_over_the_file(monkeypatch):
    Path("bot.toml").write_text('data_dir = "here"\n[training]\nminutes = 3\nkeep_versions = 9\n')
    monkeypatch.setenv("SOCIOLECT_DATA_DIR", "there")
    monkeypatch.setenv("SOCIOLECT_TRAINING__MINUTES", "4")
    settings = load_settings()
    assert (settings.data_dir, settings.training.minutes, settings.training.keep_versions) == (
        Path("there"),
        4,
        9,
    )


def test_a_file_saved_on_windows_is_read():
    Path("bot.toml").write_bytes(b"\xef\xbb\xbf[training]\r\nminutes = 3\r\n")
    assert load_settings().training.minutes == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[training]\nuse_discord_log = true", "Did you mean training.use_discord_logs?"),
        ("use_discord_logs = true", "Did you mean training.use_discord_logs?"),
        ("[trainig]\nminutes = 1", "Did you mean training?"),
        ("[training]\nminutes = 'soon'", "training.minutes can't be 'soon'"),
        ("[training]\nminutes = -1", "greater than 0"),
        ("[engines.glba]\nbakbone = 'x'", "Did you mean engines.glba.backbone?"),
        ("[engines.gpt]", "no engine called 'gpt'"),
        ("[discord]\ncommand_group = 'My Bot'", "lower-case letters"),
        ("token = 'hunter2'", "set DISCORD_TOKEN"),
        ("_env_file = 'x'", "no setting _env_file"),
        ("data_dir = data", "line 1"),
    ],
)
def test_a_mistake_is_named(text, message):
    Path("bot.toml").write_text(text)
    with pytest.raises(SociolectError) as raised:
        load_settings()
    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_a_named_file_must_exist():
    with pytest.raises(SociolectError, match="can't be read"):
        load_settings(Path("missing.toml"))
