from tests.rules.conftest import write as write
