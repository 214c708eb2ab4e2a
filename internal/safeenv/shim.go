package safeenv

// ShimMarker, near the top of a file on PATH, marks it as a script that only calls back into the gate.
const ShimMarker = "# trustgate shim"
