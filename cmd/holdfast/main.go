// Command holdfast serves metrics.k8s.io, and keeps the last good values of
// kubelets that stop answering. Named kubectl-holdfast, it is a kubectl plugin.
package main

import (
	"os"

	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/component-base/logs"

	"github.com/holdfast-metrics/holdfast/pkg/cmd"
)

// version is set by the linker.
var version = "unknown"

func main() {
	logs.InitLogs()
	code := cmd.Run(genericapiserver.SetupSignalContext(), cmd.New(os.Args, version))
	logs.FlushLogs()
	os.Exit(code)
}
