package client

import (
	"cmp"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"github.com/holdfast-metrics/holdfast/pkg/apis/holdfast"
	"github.com/holdfast-metrics/holdfast/pkg/source"
	"github.com/holdfast-metrics/holdfast/test/exportersim"
	"github.com/holdfast-metrics/holdfast/test/kubeletsim"
	"github.com/holdfast-metrics/holdfast/test/memnet"
	"github.com/holdfast-metrics/holdfast/test/pki"
)

func TestHTTPSIsVerifiedAndCarriesNoCredentials(t *testing.T) {
	const service = "windows-exporter.monitoring.svc"
	for name, test := range map[string]struct {
		certificateFor, serverName string
		byStranger                 bool
		want                       holdfast.Cause
	}{
		"the node's name":          {certificateFor: "win-1"},
		"a Service's name":         {certificateFor: service, serverName: service},
		"a name that is not given": {certificateFor: service, want: holdfast.CauseUntrustedCertificate},
		"another authority":        {certificateFor: "win-1", byStranger: true, want: holdfast.CauseUntrustedCertificate},
	} {
		synctest.Test(t, func(t *testing.T) {
			network, authority, stem := memnet.New(t), pki.NewAuthority("services"), filepath.Join(t.TempDir(), "ca")
			if err := authority.Write(stem); err != nil {
				t.Fatal(err)
			}
			if test.byStranger {
				authority = pki.NewAuthority("stranger")
			}
			exporter := exportersim.New(kubeletsim.New(kubeletsim.Node{Name: "win-1", Windows: true}), exportersim.Faults{})
			network.Serve("127.0.0.1:9182", authority.Server(test.certificateFor), exporter)

			own := authority.Client("holdfast")
			credentials := rest.TLSClientConfig{CertData: own.CertificatePEM(), KeyData: own.KeyPEM()}
			node := nodeAt("127.0.0.1")
			node.Name = "win-1"
			_, failure := must(NewConnector(Config{
				REST: &rest.Config{Dial: network.Dial, BearerToken: "secret", TLSClientConfig: credentials}, AddressTypes: []string{"InternalIP"},
				ExporterPorts: map[source.Server]int{source.WindowsExporter: 9182}, ExporterAuthorityFile: stem + ".crt", ExporterServerName: test.serverName,
				MaxResponseBytes: 1 << 20, Resolution: time.Minute, RequestTimeout: time.Minute,
			})).Connect(node).Read(t.Context(), source.WindowsExporterNode)
			if got := cmp.Or(failure, &source.Failure{}); got.Cause != test.want || exporter.Counts().WithCredentials > 0 {
				t.Errorf("%s: the failure is %+v, and the exporter has seen %+v", name, got, exporter.Counts())
			}
		})
	}
}
