// Package faults tests the whole path from a misbehaving kubelet to a served
// value: TLS, decoders, scraper and storage, in one process and on virtual time.
package faults
