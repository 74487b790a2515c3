package server

import "github.com/spf13/pflag"

type exporterOptions struct {
	windowsPort, nodePort int
	caFile, serverName    string
}

func (e *exporterOptions) addFlags(fs *pflag.FlagSet) {
	fs.IntVar(&e.windowsPort, "windows-exporter-port", 0,
		"Port of windows_exporter on Windows nodes, usually 9182. It keeps a node and its pods live while the kubelet gives nothing. 0 turns this off.")
	fs.IntVar(&e.nodePort, "node-exporter-port", 0,
		"Port of node_exporter on Linux nodes, usually 9100. It keeps a node live while the kubelet gives nothing. 0 turns this off.")
	fs.StringVar(&e.caFile, "exporter-certificate-authority", "",
		"File with the authority that signs the exporters' certificates. Empty means plain HTTP. Exporters are never sent credentials.")
	fs.StringVar(&e.serverName, "exporter-server-name", "",
		"Name in the exporters' certificates, if that is neither the node's name nor its address.")
}

func (e *exporterOptions) validate(p *problems) {
	p.unless(e.windowsPort == 0 || validPort(e.windowsPort), "--windows-exporter-port must be from 1 to 65535, or 0 for none, not %d", e.windowsPort)
	p.unless(e.nodePort == 0 || validPort(e.nodePort), "--node-exporter-port must be from 1 to 65535, or 0 for none, not %d", e.nodePort)
	p.unless(e.serverName == "" || e.caFile != "", "--exporter-server-name needs --exporter-certificate-authority, since plain HTTP has no certificates")
	p.unless(e.caFile == "" || e.windowsPort != 0 || e.nodePort != 0, "--exporter-certificate-authority needs --windows-exporter-port or --node-exporter-port")
}
