// The kernel that saxpy.c launches. It uses no device library, so plain clang builds it.

kernel void saxpy(global float* y, global const float* x, float a) {
    uint i = __builtin_amdgcn_workgroup_id_x() * __builtin_amdgcn_workgroup_size_x() +
             __builtin_amdgcn_workitem_id_x();
    y[i] = a * x[i] + y[i];
}
