//go:build !linux

package transport

import (
	"net"
	"time"
)

// Only Linux has these options.

func setUserTimeout(*net.TCPConn, time.Duration) {}
func retransmitPromptly(*net.TCPConn)            {}
