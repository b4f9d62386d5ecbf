from ..table import case


@case
def input_named_like_relays_first_weight(net):
    x = net.normal("1 3 8 8", name="p0")
    return net.Conv(net.Sub(x, net.weights(1, 3, 8, 8)), net.weights(4, 3, 3, 3))


@case
def convolutions(net):
    x = net.normal("1 8 h=14 w=14")
    depthwise = net.Conv(x, net.weights(8, 1, 3, 3), net.weights(8), group=8, pads=[1] * 4)
    return depthwise, net.ConvTranspose(x, net.weights(8, 4, 2, 2), strides=[2, 2])


@case
def products(net):
    dense = net.Gemm(
        net.normal("n=2 2048"), net.weights(10, 2048), net.weights(10), transB=1, alpha=0.5
    )
    return dense, net.MatMul(net.normal("2 3 t=49 32"), net.normal("3 32 t=49"))


@case
def einstein_sums(net):
    queries, features = net.normal("b=2 q=20 64"), net.normal("b=2 64 h=16 w=16")
    square = net.normal("3 n=9 n=9")
    return [
        net.Einsum(queries, features, equation="bqc,bchw->bqhw"),
        net.Einsum(queries, net.weights(64, 8), net.weights(8), equation="...c, cd, d"),
        net.Einsum(square, equation="bii->i"),
    ]


@case(opset=23)
def attention(net):
    return net.Attention(*(net.normal("1 3 t=197 64") for _ in range(3)))


@case(opset=23)
def causal_attention_with_shared_heads(net):
    inputs = net.normal("2 t=40 128"), net.normal("2 t=40 64"), net.normal("2 t=40 32")
    return net.Attention(*inputs, q_num_heads=4, kv_num_heads=2, is_causal=1, softcap=5.0)


@case(opset=23)
def attention_with_a_mask_and_a_cache(net):
    new, past = (
        [net.normal(f"1 2 {length} 32") for _ in range(count)]
        for length, count in (("4", 3), ("12", 2))
    )
    return net.Attention(*new, net.normal("4 16"), *past, outputs=3)


@case(opset=23)
def rotation_and_root_mean_square(net):
    x = net.RMSNormalization(net.normal("1 4 t=30 64", spread=300), net.weights(64))
    tables, positions = (net.weights(100, 16) for _ in range(2)), net.integers("1 t=30", 0, 100)
    return net.RotaryEmbedding(x, *tables, positions, rotary_embedding_dim=32, interleaved=1)
