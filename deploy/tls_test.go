//go:build deploy

package deploy

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
)

const (
	v1beta1Service = "APIService/v1beta1.metrics.k8s.io"
	v1Service      = "APIService/v1.metrics.k8s.io"
	ownService     = "APIService/v1.holdfast-metrics.github.io"
	customService  = "APIService/v1beta2.custom.metrics.k8s.io"
)

type apiService = custom[struct {
	Group, Version                        string
	GroupPriorityMinimum, VersionPriority int
	Service                               serviceReference
	InsecureSkipTLSVerify                 bool
	CABundle                              []byte
}]

type serviceReference struct {
	Namespace, Name string
	Port            int
}

type issuerReference struct{ Kind, Name string }

type certificate = custom[struct {
	SecretName, CommonName, Duration, RenewBefore string
	DNSNames                                      []string
	IssuerRef                                     issuerReference
}]

// servingSecret follows the certificate flags to the Secret that is mounted there. It is empty if there are no such flags.
func servingSecret(t *testing.T, r release) string {
	t.Helper()
	pod := decode[appsv1.Deployment](t, r, "Deployment/holdfast").Spec.Template.Spec
	container := pod.Containers[0]
	for _, mount := range container.VolumeMounts {
		if slices.Contains(container.Args, "--tls-cert-file="+mount.MountPath+"/tls.crt") &&
			slices.Contains(container.Args, "--tls-private-key-file="+mount.MountPath+"/tls.key") {
			volume := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })
			return pod.Volumes[volume].Secret.SecretName
		}
	}
	return ""
}

func TestSelfSigned(t *testing.T) {
	for _, values := range []string{"", "tls: {type: metrics-server}"} {
		r := render(t, values)
		expect(t, "Secret", servingSecret(t, r), "")
		expect(t, "insecureSkipTLSVerify", decode[apiService](t, r, v1beta1Service).Spec.InsecureSkipTLSVerify, true)
		expectObjects(t, r, map[string]bool{"Secret/holdfast-tls": false, "Certificate/holdfast": false})
	}
}

func TestHelmCertificateVerifies(t *testing.T) {
	r := render(t, "{tls: {type: helm, helm: {certDurationDays: 30}}, apiService: {insecureSkipTLSVerify: false, v1: true}}")
	secret := decode[corev1.Secret](t, r, "Secret/"+servingSecret(t, r))
	pair, err := tls.X509KeyPair(secret.Data["tls.crt"], secret.Data["tls.key"])
	if err != nil {
		t.Fatal(err)
	}
	expect(t, "lifetime", pair.Leaf.NotAfter.Sub(pair.Leaf.NotBefore).Round(time.Hour), 30*24*time.Hour)

	for _, key := range []string{v1beta1Service, v1Service} {
		spec := decode[apiService](t, r, key).Spec
		expect(t, "insecureSkipTLSVerify is rendered", strings.Contains(r[key], "insecureSkipTLSVerify"), false)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(spec.CABundle)
		name := spec.Service.Name + "." + spec.Service.Namespace + ".svc"
		if _, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name}); err != nil {
			t.Errorf("%s: %v", key, err)
		}
	}
}

// kube-apiserver refuses an APIService that has both a CA and insecureSkipTLSVerify.
func TestNoCAWithoutVerification(t *testing.T) {
	for _, values := range []string{"tls: {type: helm}", "tls: {type: cert-manager}"} {
		service := decode[apiService](t, render(t, values), v1beta1Service)
		expect(t, "caBundle", service.Spec.CABundle, nil)
		expect(t, "annotations", service.Annotations, nil)
	}
}

func TestCertManager(t *testing.T) {
	r := render(t, "{tls: {type: cert-manager, clusterDomain: corp, certManager: {duration: 48h}}, apiService: {insecureSkipTLSVerify: false}}")
	spec := decode[certificate](t, r, "Certificate/holdfast").Spec
	expect(t, "Secret", servingSecret(t, r), spec.SecretName)
	expect(t, "names", spec.DNSNames, []string{"holdfast.metrics.svc", "holdfast.metrics.svc.corp"})
	expect(t, "duration", spec.Duration, "48h")
	expect(t, "annotations", decode[apiService](t, r, v1beta1Service).Annotations, map[string]string{"cert-manager.io/inject-ca-from": "metrics/holdfast"})
	expectObjects(t, r, map[string]bool{spec.IssuerRef.Kind + "/" + spec.IssuerRef.Name: true, "Secret/holdfast-tls": false})
}

func TestCertManagerExistingIssuer(t *testing.T) {
	r := render(t, "tls: {type: cert-manager, certManager: {existingIssuer: {enabled: true, kind: ClusterIssuer, name: corp}}}")
	expect(t, "issuer", decode[certificate](t, r, "Certificate/holdfast").Spec.IssuerRef, issuerReference{"ClusterIssuer", "corp"})
	expectObjects(t, r, map[string]bool{"Issuer/holdfast": false})
}

func TestExistingSecret(t *testing.T) {
	const ca = "-----BEGIN CERTIFICATE-----"
	r := render(t, "{tls: {type: existingSecret, existingSecret: {name: mine}}, apiService: {insecureSkipTLSVerify: false, caBundle: '"+ca+"'}}")
	expect(t, "Secret", servingSecret(t, r), "mine")
	expect(t, "caBundle", string(decode[apiService](t, r, v1beta1Service).Spec.CABundle), ca)
	expectObjects(t, r, map[string]bool{"Secret/mine": false})
}
