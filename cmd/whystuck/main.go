// Command whystuck says why a Kubernetes workload is stuck and what will unstick it.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/whystuck/whystuck/internal/app/cli"
)

func main() {
	paceCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A read of standard input cannot be cancelled, so an interrupted run that does not end is ended.
	context.AfterFunc(ctx, func() {
		stop()
		time.Sleep(time.Second)
		os.Exit(2)
	})
	os.Exit(cli.Run(ctx, cli.Process{Args: os.Args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Getenv: os.Getenv}))
}
