package registryv1alpha1

// Audience is that of a token which the registry takes, and the API server does not.
const Audience = "atoll-registry"
