"""The compiled log density of a formula model, as a stack of layers.

Each layer is a `Density` that transforms its input, calls the layer below it by address, and
carries the gradient back. All sizes and data arrive at run time, so one compiled copy serves every
model. From the sampler down:

    affine       whitens at the mode
    constrain    maps unconstrained coordinates into each parameter's range
    conditional  maps standard normal coordinates to group effects, given their sds
    affine       undoes the preconditioning of the coefficients
    prior        adds the log prior
    row_loop     sums the family's log density over the rows
"""
