#pragma once

namespace mdlimage::shapes {

// Steps towards the image within [0, ceiling] that minimises |image - target|^2 / 2 + weight TV(image),
// with zeros assumed all round it, by Chambolle's dual projection. `target` and `image` are size x size;
// `dual` is 2 x (size + 1) x (size + 1), starts at zero and carries the progress from call to call.
void denoise_total_variation(const float* target, int size, float weight, float ceiling, int steps, float* dual,
                             float* image);

}  // namespace mdlimage::shapes
