// The acceleration of each body under the gravity of all of them. A body is its position and its mass.
kernel void accelerations(global float4 *out, global const float4 *bodies, float softening) {
    float3 here = bodies[get_global_id(0)].xyz, sum = 0;
    for (size_t other = 0; other < get_global_size(0); other++) {
        float3 to = bodies[other].xyz - here;
        float closeness = rsqrt(dot(to, to) + softening);
        sum += to * (bodies[other].w * closeness * closeness * closeness);
    }
    out[get_global_id(0)] = (float4)(sum, 0);
}
