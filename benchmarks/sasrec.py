"""SASRec (Kang and McAuley, 2018) as a ranker: trained on the first half of a stream, trained on
after every further 5%, and asked with the user's live history. It needs PyTorch.

The loss is a softmax, not the paper's single negative, and a start token lets it rank for a user
with no history.
"""

import copy

import numpy as np
import torch
from torch import nn
from torch.nn import functional

_PARTS = 20
_LENGTH = 50
_WIDTH = 64
_STEP = 0.002
_TOKENS = 1024  # in a batch
_START = 0  # the token before a user's first item, and the padding; an item's token is its row + 1


class SASRec:
    """`epochs` passes over the first half. Then `passes` over each new part, with as many older
    events replayed. The softmax is over `negatives` sampled items, or with 0 over all.

    It keeps the network of each part, so that a second protocol costs no second training.
    """

    def __init__(self, activity, epochs, passes, dropout, negatives):
        torch.set_num_threads(1)
        torch.manual_seed(0)
        self._random = np.random.default_rng(0)
        self._activity, self._negatives = activity, negatives
        self._epochs, self._passes = epochs, passes
        self._period = max(len(activity) // _PARTS, 1)
        self._windows = _Windows(activity)
        self._network = _Network(len(activity.item_ids) + 1, dropout)
        self._optimizer = torch.optim.AdamW(
            self._network.parameters(), _STEP, (0.9, 0.98), weight_decay=0.05, fused=True
        )
        self._trained = []

    def top(self, step, n, include_seen=False):
        part = step // self._period - _PARTS // 2
        if part < 0:
            raise ValueError("SASRec answers only in the second half of a stream")
        while len(self._trained) <= part:
            self._train_on((_PARTS // 2 + len(self._trained)) * self._period)
        network, known = self._trained[part]
        seen = self._activity.items[self._activity.history(step)]
        seen = seen[known[seen]]
        tokens = torch.from_numpy(np.append(_START, seen + 1)[None, -_LENGTH:])
        with torch.inference_mode():
            scores = network.items.weight[1:] @ network(tokens)[0, -1] + network.bias[1:]
        scores = np.where(known, scores.numpy(), -np.inf)
        if not include_seen:
            scores[seen] = -np.inf
        best = np.argpartition(-scores, min(n, len(scores) - 1))[:n]
        best = best[np.argsort(-scores[best])]
        return best[np.isfinite(scores[best])]

    def _train_on(self, due):
        """Learn up to the step `due`. The newest part comes last, so that its trends stay."""
        counts = np.bincount(self._activity.items[:due], minlength=len(self._activity.item_ids))
        newest, cut, random = due - self._period, self._windows.cut, self._random
        for _ in range(0 if self._trained else self._epochs):
            self._learn(cut(0, due, random), counts)
        for done in range(self._passes):
            # A falling step lets the weights settle before they are asked.
            self._optimizer.param_groups[0]["lr"] = _STEP / 2**done
            older = cut(0, newest, random)
            self._learn(older[random.random(len(older)) < self._period / newest], counts)
            self._learn(cut(newest, due, random), counts)
        self._trained.append((copy.deepcopy(self._network).eval(), counts > 0))

    def _learn(self, windows, counts):
        known = torch.from_numpy(np.flatnonzero(counts) + 1)
        chances = np.append(0, counts**0.5) / (counts**0.5).sum()
        cumulative = chances.cumsum()
        for tokens, targets in self._windows.batches(windows, self._random):
            scored = targets != _START
            states, targets = self._network(tokens)[scored], targets[scored]
            if self._negatives:
                drawn = cumulative.searchsorted(self._random.random(self._negatives), "right")
                drawn = torch.from_numpy(drawn.clip(max=int(known[-1])))
                loss = self._sampled_loss(states, targets, drawn, torch.from_numpy(chances))
            else:
                logits = self._network.logits(states, known)
                loss = functional.cross_entropy(logits, torch.searchsorted(known, targets))
            self._optimizer.zero_grad()
            # Every event weighs the same, however small its batch.
            (loss * len(targets) / _TOKENS).backward()
            self._optimizer.step()

    def _sampled_loss(self, states, targets, drawn, chances):
        """A softmax over the batch's targets and the drawn items, each corrected for its chance
        of being among them."""
        columns, places = torch.unique(torch.cat([targets, drawn]), return_inverse=True)
        included = -torch.expm1(-chances[columns] * (len(targets) + len(drawn)))
        logits = self._network.logits(states, columns, -included.log().float())
        return functional.cross_entropy(logits, places[: len(targets)])


class _Windows:
    """Users' sequences laid end to end. A window is three places in them: where its context
    begins, where its targets begin, and where both end."""

    def __init__(self, activity):
        self._users = activity.users
        counts = np.bincount(activity.users)
        self._starts = np.cumsum(counts) - counts
        self._targets = activity.items[np.argsort(activity.users, kind="stable")] + 1
        self._tokens = np.roll(self._targets, 1)
        self._tokens[self._starts[counts > 0]] = _START

    def cut(self, start, stop, random):
        """Windows whose targets are the steps from `start` up to `stop`, cut anew each time."""
        low, high = (
            self._starts + np.bincount(self._users[:step], minlength=len(self._starts))
            for step in (start, stop)
        )
        active = high > low
        first, low, high = self._starts[active], low[active], high[active]
        size = np.where(high - low > _LENGTH, random.integers(1, _LENGTH + 1, len(low)), _LENGTH)
        windows = [np.empty((0, 3), int)]
        while len(low):
            begin = np.maximum(high - size, low)
            windows.append(np.column_stack([np.maximum(high - _LENGTH, first), begin, high]))
            left = begin > low
            first, low, high, size = first[left], low[left], begin[left], _LENGTH
        return np.concatenate(windows)

    def batches(self, windows, random):
        """Tokens and targets in random order. A batch holds windows of like length."""
        windows = random.permutation(windows)
        windows = windows[np.argsort(windows[:, 2] - windows[:, 0], kind="stable")]
        numbers = np.cumsum(windows[:, 2] - windows[:, 1]) // _TOKENS
        batches = np.split(windows, np.flatnonzero(np.diff(numbers)) + 1) if len(windows) else []
        for at in random.permutation(len(batches)):
            context, begin, end = batches[at].T[:, :, None]
            places = context + np.arange((end - context).max())
            scored = (places >= begin) & (places < end)
            # The attention is causal, so what pads a window's end changes nothing before it.
            places = np.minimum(places, end - 1)
            targets = np.where(scored, self._targets[places], _START)
            yield torch.from_numpy(self._tokens[places]), torch.from_numpy(targets)


class _Network(nn.Module):
    def __init__(self, tokens, dropout):
        super().__init__()
        self.items = nn.Embedding(tokens, _WIDTH)
        self.places = nn.Parameter(0.02 * torch.randn(_LENGTH, _WIDTH))
        self.bias = nn.Parameter(torch.zeros(tokens))
        nn.init.normal_(self.items.weight, std=0.02)
        self.blocks = nn.Sequential(_Block(dropout), _Block(dropout))
        self.first, self.last = nn.LayerNorm(_WIDTH), nn.LayerNorm(_WIDTH)
        self.dropout = _Dropout(dropout)

    def forward(self, tokens):
        states = self.first(self.items(tokens) + self.places[: tokens.shape[1]])
        return self.last(self.blocks(self.dropout(states)))

    def logits(self, states, tokens, offsets=0):
        return functional.linear(states, self.items(tokens), self.bias[tokens] + offsets)


class _Block(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 3 * _WIDTH))
        self.merge = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), _Dropout(dropout))
        self.feed = nn.Sequential(
            nn.LayerNorm(_WIDTH),
            nn.Linear(_WIDTH, _WIDTH),
            nn.ReLU(),
            nn.Linear(_WIDTH, _WIDTH),
            _Dropout(dropout),
        )

    def forward(self, states):
        two_heads = self.project(states).unflatten(2, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*two_heads, is_causal=True)
        states = states + self.merge(attended.transpose(1, 2).flatten(2))
        return states + self.feed(states)


class _Dropout(nn.Dropout):
    def forward(self, states):
        # On a CPU, uniform numbers are drawn faster than the Bernoulli ones of `nn.Dropout`.
        if not self.training:
            return states
        return states * ((torch.rand_like(states) >= self.p) / (1 - self.p))
