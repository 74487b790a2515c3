// Command criproxy stands between hack/real-node's kubelet and containerd, and can hang or fail only the calls for stats.
// That is the kind of wedge in which a Node stays Ready.
//
//	criproxy LISTEN_SOCKET RUNTIME_SOCKET MODE_FILE
//
// The file holds "answer", "hang" or "fail". A change also applies to the calls that are waiting.
package main

import (
	"context"
	"log"
	"net"
	"os"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
)

type proxy struct {
	runtime  *grpc.ClientConn
	modeFile string
}

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: criproxy LISTEN_SOCKET RUNTIME_SOCKET MODE_FILE")
	}
	runtime, err := grpc.NewClient("unix://"+os.Args[2], grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("unix", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	p := proxy{runtime: runtime, modeFile: os.Args[3]}
	log.Fatal(grpc.NewServer(grpc.UnknownServiceHandler(p.forward)).Serve(listener))
}

// forward passes on one request and its reply. A kubelet with default features opens no streams.
func (p proxy) forward(_ any, call grpc.ServerStream) error {
	// Protobuf keeps the fields that it does not know, so an Empty carries any message unchanged.
	var request, reply emptypb.Empty
	if err := call.RecvMsg(&request); err != nil {
		return err
	}
	method, _ := grpc.MethodFromServerStream(call)
	if strings.HasSuffix(method, "Stats") {
		if err := p.awaitAnswerMode(call.Context()); err != nil {
			return err
		}
	}
	if err := p.runtime.Invoke(call.Context(), method, &request, &reply); err != nil {
		return err
	}
	return call.SendMsg(&reply)
}

func (p proxy) awaitAnswerMode(ctx context.Context) error {
	for {
		mode, err := os.ReadFile(p.modeFile)
		if err != nil {
			return err
		}
		switch strings.TrimSpace(string(mode)) {
		case "answer":
			return nil
		case "fail":
			return status.Error(codes.Unknown, "criproxy was told to fail")
		}
		select {
		case <-time.After(100 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
