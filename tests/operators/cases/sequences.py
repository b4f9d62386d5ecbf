import numpy as np

from ..table import case


def recurrent(net, op_type, gates, *more, ways=1, hidden=48, batch=2, outputs=2, **options):
    shapes = ((gates * hidden, 32), (gates * hidden, hidden), (2 * gates * hidden,))
    weights = (net.weights(ways, *shape, spread=0.1) for shape in shapes)
    x = net.normal(f"t=12 {batch} 32")
    return getattr(net, op_type)(x, *weights, *more, hidden_size=hidden, outputs=outputs, **options)


@case
def lstm_in_both_directions(net):
    return recurrent(net, "LSTM", 4, ways=2, outputs=3, direction="bidirectional")


@case
def lstm_with_state_and_peepholes(net):
    state = net.normal("1 2 48"), net.normal("1 2 48")
    return recurrent(net, "LSTM", 4, None, *state, net.weights(1, 144, spread=0.1), outputs=3)


@case
def gru(net):
    as_pytorch = recurrent(net, "GRU", 3, ways=2, direction="bidirectional", linear_before_reset=1)
    return *as_pytorch, *recurrent(net, "GRU", 3, None, net.normal("1 2 48"))


@case
def sequences_of_different_lengths(net):
    return recurrent(net, "LSTM", 4, net.given(np.int32([3, 9, 6])), batch=3, outputs=3)


@case
def backwards_from_different_lengths(net):
    lengths = net.given(np.int32([3, 9, 6]))
    return recurrent(net, "LSTM", 4, lengths, batch=3, ways=2, outputs=3, direction="bidirectional")


@case
def plain_network_backwards(net):
    return recurrent(net, "RNN", 1, direction="reverse", activations=["Relu"], clip=1.0)


@case(tolerance=2e-4)
def spectrogram(net):
    window = net.Cast(net.HannWindow(400), to=net.type)
    return net.STFT(net.normal("n=2 2000 1"), 160, window)


@case(tolerance=2e-4)
def fourier_transforms(net):
    spectrum = net.DFT(net.normal("2 n=100 3 1"), onesided=1)
    return spectrum, net.DFT(net.normal("2 3 m=48 2"), 64, axis=2, inverse=1)


@case(half=False)
def windows_and_filter_bank(net):
    bank = net.MelWeightMatrix(8, 64, 16000, np.float32(0), np.float32(8000))
    windows = net.Add(net.HammingWindow(33), net.BlackmanWindow(33, periodic=0))
    return net.MatMul(net.Mul(net.normal("t=50 33"), windows), bank)
