// Package openapi holds the OpenAPI definitions of metrics.k8s.io, which k8s.io/metrics does not ship.
package openapi
