"""Small networks in PyTorch, with random weights."""

import torch
from torch import nn
from torch.nn import functional


def randomised(module):
    """Gives the batch norms statistics that matter."""
    for part in module.modules():
        if isinstance(part, nn.BatchNorm2d):
            for tensor in (part.weight, part.bias, part.running_mean, part.running_var):
                nn.init.uniform_(tensor, 0.5, 1.5)
    return module.eval()


def conv_norm(inputs, outputs, size, stride=1):
    conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.first = conv_norm(inputs, outputs, 3, stride)
        self.second = conv_norm(outputs, outputs, 3)
        self.shortcut = nn.Identity() if stride == 1 else conv_norm(inputs, outputs, 1, stride)
        self.relu = nn.ReLU(inplace=True)

    def forward(self, x):
        y = self.second(self.relu(self.first(x)))
        y += self.shortcut(x)
        return self.relu(y)


def resnet():
    stem = conv_norm(3, 8, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1)
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(16, 10)
    return randomised(nn.Sequential(*stem, Residual(8, 8, 1), Residual(8, 16, 2), *head))


class VisionTransformer(nn.Module):
    """It takes any size, by interpolating its position embedding as DINOv2 does."""

    def __init__(self, width=32):
        super().__init__()
        self.patches = nn.Conv2d(3, width, 8, 8)
        self.token = nn.Parameter(torch.randn(1, 1, width))
        self.positions = nn.Parameter(torch.randn(1, width, 4, 4))
        self.blocks = nn.Sequential(
            *(
                nn.TransformerEncoderLayer(
                    width, 2, 64, activation="gelu", batch_first=True, norm_first=True
                )
                for _ in range(2)
            )
        )
        self.norm, self.head = nn.LayerNorm(width), nn.Linear(width, 10)

    def forward(self, image):
        x = self.patches(image)
        x = x + functional.interpolate(self.positions, size=x.shape[2:], mode="bicubic")
        x = torch.cat([self.token.expand(x.shape[0], -1, -1), x.flatten(2).transpose(1, 2)], 1)
        return self.head(self.norm(self.blocks(x))[:, 0])


class Warper(nn.Module):
    """Estimates a flow at half the size, and warps the image with it."""

    def __init__(self):
        super().__init__()
        self.flow = nn.Conv2d(3, 2, 3, padding=1)

    def forward(self, image):
        batch, _, height, width = image.shape
        small = functional.interpolate(image, scale_factor=0.5, mode="bilinear")
        flow = functional.interpolate(
            self.flow(small), size=(height, width), mode="bilinear", align_corners=True
        )
        ys, xs = (torch.arange(size) * 2 / (size - 1) - 1 for size in (height, width))
        grid = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1).expand(batch, -1, -1, -1)
        grid = grid + flow.permute(0, 2, 3, 1).tanh() / 4
        warped = functional.grid_sample(image, grid, padding_mode="border", align_corners=True)
        return warped + functional.interpolate(small, size=(height, width), mode="nearest")
