import pytest


@pytest.fixture
def aws_directory(env, tmp_path):
    """An empty ~/.aws, and no keys in the environment."""
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "CONFIG_FILE", "SHARED_CREDENTIALS_FILE"):
        del env[f"AWS_{name}"]
    env["HOME"] = str(tmp_path)
    (tmp_path / ".aws").mkdir()
    return tmp_path / ".aws"
