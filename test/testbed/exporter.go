package testbed

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"time"

	"github.com/holdfast-metrics/holdfast/test/exportersim"
)

// ExporterFlags have a server ask the exporters that ServeExporter starts.
func (b *Bed) ExporterFlags() []string {
	return []string{fmt.Sprint("--windows-exporter-port=", b.exporterPort), fmt.Sprint("--node-exporter-port=", b.exporterPort)}
}

// ServeExporter starts the exporter for the node's operating system, at the node's address.
// It runs until the bed stops, whatever becomes of the kubelet.
func (n *Node) ServeExporter(faults exportersim.Faults) (*exportersim.Exporter, error) {
	exporter := exportersim.New(n.Kubelet, faults)
	return exporter, n.ServeAsExporter(exporter)
}

// ServeAsExporter has any handler answer in the exporter's place.
func (n *Node) ServeAsExporter(handler http.Handler) error {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(n.Address.Addr(), uint16(n.bed.exporterPort))))
	if err != nil {
		return fmt.Errorf("the exporter of %s: %w", n.Name(), err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It returns when the bed stops.

	n.bed.mu.Lock()
	defer n.bed.mu.Unlock()
	n.bed.exporters = append(n.bed.exporters, server)
	return nil
}
