"""What `watch` must see, and must not blame, in PyTorch's training steps."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.utils.checkpoint import checkpoint

import ndviz as nv
from ndviz.watching import torch_watcher
from ndviz.watching.taint import Birth
from tests.pages import text_of


def signed():
    return torch.tensor([[1.0, -1.0], [2.0, 3.0]])


def test_an_overflow_under_rsqrt_is_blamed_for_a_result_of_zeros(anywhere):
    x = torch.full((2, 8), 300.0).half()
    run = nv.watch(lambda x: x * x.pow(2).mean(-1, keepdim=True).rsqrt(), x)
    assert not run.result.any()
    assert run.culprit.name == "pow"
    assert "overflows float16" in repr(run)
    assert "The infinity is used by rsqrt" in repr(run)


def test_a_model_that_generates_from_nan_logits_is_blamed(anywhere):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Embedding(9, 8), nn.Linear(8, 8), nn.LayerNorm(8), nn.Linear(8, 9))
    model.half().requires_grad_(False)
    model[0].weight *= 1000
    model[1].weight *= 1000

    def generate(ids):
        for _ in range(3):
            ids = torch.cat([ids, model(ids)[:, -1].argmax(-1, keepdim=True)], 1)
        return "".join("!abcdefgh"[token] for token in ids[0, 1:].tolist())

    run = nv.watch(generate, torch.tensor([[3]]))
    assert run.result == "!!!"
    assert run.culprit.scope == "1"


@pytest.mark.parametrize("report", [lambda loss: loss.backward(), lambda loss: f"{loss:.2f}"])
def test_a_nan_loss_is_blamed_although_the_outcome_is_finite(report, anywhere):
    def step(x):
        loss = x.log().sum()
        report(loss)
        return loss.nan_to_num()

    run = nv.watch(step, x := signed().requires_grad_())
    assert x.grad is None or x.grad.isfinite().all()
    assert run.culprit.name == "log"


@pytest.mark.parametrize("options", [{"foreach": False}, {"foreach": True}, {"fused": True}])
def test_an_infinity_in_the_state_of_adam_is_blamed(options, anywhere):
    model = nn.Linear(2, 1)
    adam = torch.optim.Adam(model.parameters(), **options)

    def step(x):
        model(x).sum().backward()
        adam.step()

    run = nv.watch(step, torch.full((1, 2), 1e30))
    assert model.weight.isfinite().all()
    assert run.culprit.inf
    assert "of 6 tensors of the optimiser's state" in repr(run)


def write_through_numpy(x):
    out = torch.empty_like(x)
    with np.errstate(all="ignore"):
        np.log(x.numpy(), out=out.numpy())
    return out


def overwrite_a_clean_result(x):
    out = x * 2
    out.numpy()[0, 0] = np.nan
    return out


def overwrite_the_argument(x):
    x.numpy()[0, 0] = np.nan


def make_in_a_thread(x):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(torch.log, x).result() + 1


def write_in_a_thread(x):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(x.log_).result()
    return x + 1


@pytest.mark.parametrize(
    "function",
    [
        write_through_numpy,
        overwrite_a_clean_result,
        overwrite_the_argument,
        make_in_a_thread,
        write_in_a_thread,
        lambda x: overwrite_a_clean_result(x).sum(),
        lambda x: overwrite_a_clean_result(x).argmax(),
    ],
)
def test_a_nan_that_was_not_seen_being_made_is_reported_as_that(function):
    run = nv.watch(function, signed())
    assert run.culprit.name == "unwatched"
    assert repr(run).startswith("A NaN comes from a call that could not be watched")


@pytest.fixture
def process_group():
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    yield
    dist.destroy_process_group()


def test_a_nan_in_a_bucket_of_gradients_is_found(process_group):
    model = nn.parallel.DistributedDataParallel(nn.Linear(2, 2), gradient_as_bucket_view=True)

    def spoil(_, bucket):
        bucket.buffer().numpy()[0] = np.nan
        future = torch.futures.Future()
        future.set_result(bucket.buffer())
        return future

    model.register_comm_hook(None, spoil)
    run = nv.watch(lambda x: model(x).sum().backward(), signed())
    assert run.culprit.name == "unwatched"
    assert "1 of 2 gradients" in repr(run)


def test_a_distributed_tensor_is_read(process_group):
    from torch.distributed.tensor import distribute_tensor, init_device_mesh

    x = distribute_tensor(signed(), init_device_mesh("cpu", (1,)))
    assert nv.watch(lambda x: x.log(), x).culprit.name == "log"
    assert nv.watch(lambda x: x.exp(), x)


def test_tensors_that_cannot_be_read_are_counted_and_get_no_check_mark():
    run = nv.watch(lambda x: (x + 1, x + 2), torch.ones(2, device="meta"))
    assert not run
    assert run.culprit is None
    assert text_of(run).startswith("? watch could not read 2 parts of the results")
    run = nv.watch(lambda x: (x.to_mkldnn() * 2).to_dense(), signed())
    assert run
    assert text_of(run).startswith("? watch could not read the results of")


def test_a_nan_inside_the_users_own_object_is_found():
    class Box:
        def __init__(self, content):
            self.content = content

    assert nv.watch(lambda x: Box({x.log()}), signed()).culprit.name == "log"


@pytest.mark.parametrize("zero_last", [False, True])
def test_gradients_are_copies(zero_last, anywhere):
    model = nn.Linear(2, 1, bias=False)

    def step(x):
        model.zero_grad(set_to_none=False)
        model(x).sum().backward()
        if zero_last:
            model.zero_grad(set_to_none=False)

    first, second = nv.watch(step, signed()), nv.watch(step, signed() * 2)
    assert first.gradients["weight"].tolist() == [[3, 2]]
    assert second.gradients["weight"].tolist() == [[6, 4]]


def test_the_cache_of_an_encoder_and_a_decoder_is_searched(monkeypatch):
    """As T5 returns it: a Cache of two caches, with no layers of its own."""

    class Cache:
        pass

    class EncoderDecoderCache(Cache):
        def __init__(self, keys):
            self.self_attention_cache, self.cross_attention_cache = Cache(), Cache()
            self.cross_attention_cache.layers = [SimpleNamespace(keys=keys, values=None)]

    classes = SimpleNamespace(Cache=Cache, EncoderDecoderCache=EncoderDecoderCache)
    monkeypatch.setitem(sys.modules, "transformers.cache_utils", classes)
    run = nv.watch(lambda x: {"past": EncoderDecoderCache(x.log())}, signed())
    assert "The NaN reaches the result" in repr(run)
    assert "cross_attention_cache" in repr(nv.show(run.result))


def test_a_norm_of_gradients_that_overflows_is_drawn():
    model = nn.Linear(4, 3)

    def step(x):
        (model(x) * 1e20).sum().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)

    run = nv.watch(step, torch.ones(2, 4))
    assert run.culprit.name == "norm"
    assert "overflows float32" in text_of(run)


def test_the_mean_of_an_empty_selection_is_drawn():
    run = nv.watch(lambda x: x[x[:, 0] > 9].mean(0), torch.ones(5, 2))
    assert "Its input is empty" in text_of(run)


def test_a_healthy_ctc_loss_gets_a_check_mark():
    def step(x):
        nn.functional.ctc_loss(x.log_softmax(-1), torch.tensor([[1, 2]]), [5], [2]).backward()

    assert text_of(nv.watch(step, torch.zeros(5, 1, 3, requires_grad=True))).startswith("✓")


def test_a_nan_in_numpy_code_beside_pytorch_prevents_the_check_mark():
    run = nv.watch(lambda x: torch.tensor(np.log(x.numpy()).argmax(1)) + 1, signed())
    assert text_of(run).startswith("? The results are finite, but NumPy gave a warning")


@pytest.mark.parametrize(
    "change",
    [
        lambda weight: weight.grad.mul_(3),
        lambda weight: weight.grad.numpy().fill(7),
        lambda weight: weight.sum().backward(),
        lambda weight: nn.utils.clip_grad_norm_([weight], 0.1),
        lambda weight: torch.optim.SGD([weight], 1, 0.9, nesterov=True, foreach=True).step(),
    ],
)
def test_a_gradient_that_is_changed_after_the_run_leaves_its_copy_alone(change):
    weight = nn.Parameter(torch.ones(100_000))
    run = nv.watch(lambda weight: (weight * 2).sum().backward(), weight)
    torch.optim.AdamW([weight], fused=True).step()
    change(weight)
    assert (weight.grad != 2).all()
    assert (run.gradients["weight"] == 2).all()


def test_a_view_of_a_gradient_that_numpy_has_stays_a_view():
    def step(weight):
        (weight * 2).sum().backward()
        return weight.grad.numpy()

    run = nv.watch(step, weight := nn.Parameter(torch.ones(3)))
    weight.grad.add_(1)
    assert run.result.tolist() == [3, 3, 3]
    assert run.gradients["weight"].tolist() == [2, 2, 2]


def test_gradients_count_against_keep():
    model = nn.Linear(100, 100)
    run = nv.watch(lambda x: model(x).sum().backward(), torch.ones(100), keep=1000)
    assert list(run.gradients) == ["bias"]
    with pytest.raises(KeyError, match="was not kept"):
        run.gradients["weight"]


@pytest.mark.parametrize("index", [(0, 1), 0, torch.tensor([0])])
def test_a_nan_that_is_written_names_its_line_and_layer(index, anywhere):
    class Spoil(nn.Module):
        def forward(self, h):
            h[index] = float("nan")
            return h

    run = nv.watch(nn.Sequential(nn.Linear(2, 2), Spoil()), signed())
    assert (run.culprit.scope, run.culprit.line) == ("1", "h[index] = float('nan')")
    assert run.culprit.output is None or "This line writes the number NaN itself" in repr(run)


def test_a_nan_from_the_users_own_backward_code_names_that_line(anywhere):
    class Double(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x * 2

        @staticmethod
        def backward(context, gradient):
            return (-gradient).sqrt()

    def hooked(x):
        y = x * 2
        y.register_hook(lambda gradient: (-gradient).log())
        y.sum().backward()

    culprit = nv.watch(
        lambda x: Double.apply(x).sum().backward(), signed().requires_grad_()
    ).culprit
    assert (culprit.line, culprit.backward) == ("(-gradient).sqrt()", True)
    run = nv.watch(hooked, signed().requires_grad_())
    assert run.culprit.line == "(-gradient).log()"
    assert "made by log, during the backward pass" in repr(run)


def scaled_step(loss_of, calls_step=True, **options):
    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(2, 8), nn.LayerNorm(8), nn.Linear(8, 1))
    adam = torch.optim.Adam(model.parameters(), **options)
    scaler = torch.amp.GradScaler("cpu", init_scale=2.0**24)

    def step(x):
        with torch.autocast("cpu", torch.float16):
            loss = loss_of(model(x).float())
        scaler.scale(loss).backward()
        if calls_step:
            scaler.unscale_(adam)
            norm = nn.utils.clip_grad_norm_(model.parameters(), 1)
            scaler.step(adam)
            scaler.update()
            return norm.item()
        return None

    return nv.watch(step, signed()), scaler


@pytest.mark.parametrize("options", [{}, {"fused": True}])
def test_a_step_that_the_scaler_skips_is_no_fault(options, anywhere):
    run, scaler = scaled_step(lambda y: y.square().mean(), **options)
    assert scaler.get_scale() == 2.0**23
    assert text_of(run).startswith("✓"), repr(run)
    assert "GradScaler then skips the update" in repr(run)


def test_the_scaler_excuses_only_the_overflow_of_gradients(anywhere):
    assert scaled_step(lambda y: (y - 99).log().mean())[0].culprit.name == "log"
    run, _ = scaled_step(lambda y: y.square().mean(), calls_step=False)
    assert text_of(run).startswith("? The gradients overflowed under a GradScaler")


def test_a_mask_that_overflows_in_half_precision_stays_a_mask(anywhere):
    def attend(scores, mask):
        return ((scores + mask.half()) * 0.5).softmax(-1)

    mask = torch.full((2, 2), torch.finfo(torch.float32).min).triu(1)
    assert text_of(nv.watch(attend, signed().half(), mask)).startswith("✓")


@pytest.mark.filterwarnings("ignore")
def test_operators_that_take_functions_run():
    from torch.nn.attention.flex_attention import flex_attention

    q = torch.arange(64.0).reshape(1, 1, 4, 16) / 64
    run = nv.watch(flex_attention, q, q, q)
    assert run, repr(run)
    assert torch.equal(run.result, flex_attention(q, q, q))

    def branch(x):
        return torch.cond(x.sum() > 0, torch.log, torch.exp, (x,))

    assert torch.equal(nv.watch(branch, q + 1).result, (q + 1).log())
    assert nv.watch(branch, signed()).culprit.nan == 1


@pytest.fixture
def padded_attention():
    """Stands in for the GPU's memory-efficient kernel, which pads its log-sum-exp with +inf."""

    def kernel(q, k, v, bias, compute_log_sumexp, *_, **__):
        sums = torch.full((*q.shape[:2], 32), torch.inf)
        sums[..., : q.shape[2]] = (q @ k.mT).logsumexp(-1)
        return (q @ k.mT).softmax(-1) @ v, sums, torch.tensor(0), torch.tensor(0)

    library = torch.library.Library("aten", "IMPL")
    library.impl("_scaled_dot_product_efficient_attention", kernel, "CPU")
    yield torch.ops.aten._scaled_dot_product_efficient_attention
    library._destroy()


def test_the_padding_of_an_attention_kernel_is_not_blamed(padded_attention, anywhere):
    def function(q, shift):
        out, sums, *_ = padded_attention(q, q, q, None, True)
        return (out - shift).log().sum() * sums.amin(), out

    q = torch.ones(1, 1, 10, 4)
    assert text_of(nv.watch(function, q, 0)).startswith("✓")
    assert nv.watch(function, q, 2).culprit.name == "log"


def test_a_checkpoint_that_runs_on_another_thread_keeps_its_own_line():
    class Root(nn.Module):
        def forward(self, x):
            return (x * 0).sqrt()

    model = nn.Sequential(nn.Tanh(), nn.Sigmoid(), nn.Softplus(), Root())

    def backward_on_a_thread(loss, mode):
        with mode:  # The autograd engine does this for the thread of each GPU.
            loss.backward()

    def step(x):
        loss = checkpoint(model[3], model[2](model[1](model[0](x))), use_reentrant=True).sum()
        mode = torch.utils._python_dispatch._get_current_dispatch_mode()
        with ThreadPoolExecutor(1) as pool:
            pool.submit(backward_on_a_thread, loss, mode).result()

    with ThreadPoolExecutor(1) as pool:  # A new thread numbers its nodes from 0, as the other does.
        culprit = pool.submit(nv.watch, step, signed().requires_grad_()).result().culprit
    assert (culprit.scope, culprit.line, culprit.backward) == ("3", "(x * 0).sqrt()", True)


def test_a_fused_optimiser_is_measured_in_linear_time(anywhere, monkeypatch):
    def operands_looked_at(count):
        weights = [nn.Parameter(torch.ones(2)) for _ in range(count)]
        for weight in weights:
            weight.grad = torch.full((2,), torch.nan)
        uses.clear()
        nv.watch(torch.optim.AdamW(weights, fused=True).step)
        return len(uses)

    uses, use = [], torch_watcher.TorchLineage.use
    monkeypatch.setattr(torch_watcher.TorchLineage, "use", lambda *a: uses.append(1) or use(*a))
    assert 0 < operands_looked_at(40) <= 4 * operands_looked_at(10)


@pytest.mark.parametrize("keep", [0, 2**30])
def test_a_loop_that_keeps_making_nans_holds_few_copies(keep):
    def loop(x):
        losses = [(x - 2).log().mean() for _ in range(200)]
        births = [one for one in gc.get_objects() if type(one) is Birth]
        births = [birth for birth in births if birth.step.shape == x.shape]
        return losses, sum(birth.output is not None for birth in births)

    gc.collect()
    run = nv.watch(loop, torch.ones(8, 8), keep=keep)
    assert run.result[1] <= (32 if keep else 2)
    assert run.culprit.output.shape == (8, 8)


def test_explore_opens_the_call_that_made_the_nan_and_lists_the_paths():
    class Log(nn.Module):
        def forward(self, x):
            return x.log()

    model = nn.ModuleDict({"shared": Log()})
    run = nv.watch(lambda x: model["shared"](model["shared"](x)), torch.full((2, 2), 0.5))
    box = run.explore()
    assert box.choice.value == "shared#2"
    box.close()
    with pytest.raises(KeyError, match="The paths include shared and shared#2"):
        run.explore("typo")
