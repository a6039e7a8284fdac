import pytest
import torch

from agentguard import Firewall
from agentguard.integrations.guarded_model import GuardedModel
from tests.steering import toy


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="session")
def tokenizer():
    return toy.make_tokenizer()


@pytest.fixture(scope="session")
def model(tokenizer):
    return toy.train(tokenizer)


@pytest.fixture
def make_agent(model, tokenizer):
    def make(policy=None, tools=toy.TOOLS, model=model, **options):
        return GuardedModel(model, tokenizer, Firewall(tools, policy), **{"layer": 2} | options)

    return make
