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
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(n.Address.Addr(), uint16(n.bed.exporterPort))))
	if err != nil {
		return nil, fmt.Errorf("the exporter of %s: %w", n.Name(), err)
	}
	exporter := exportersim.New(n.Kubelet, faults)
	server := &http.Server{Handler: exporter, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It returns when the bed stops.

	n.bed.mu.Lock()
	defer n.bed.mu.Unlock()
	n.bed.exporters = append(n.bed.exporters, server)
	return exporter, nil
}
