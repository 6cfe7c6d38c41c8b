package integration

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/whystuck/whystuck/test/controlplane"
)

// terminal is a run of whystuck on a pseudo-terminal.
type terminal struct {
	*stage
	process  *exec.Cmd
	keyboard io.Writer

	mutex  sync.Mutex
	screen strings.Builder
}

func (s *stage) onTerminal(args ...string) *terminal {
	s.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	s.must(err)
	ioctl := func(request uintptr, argument unsafe.Pointer) {
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, master.Fd(), request, uintptr(argument)); errno != 0 {
			s.Fatal(errno)
		}
	}
	var unlocked, number uint32
	size := [4]uint16{24, 100}
	ioctl(syscall.TIOCSPTLCK, unsafe.Pointer(&unlocked))
	ioctl(syscall.TIOCGPTN, unsafe.Pointer(&number))
	ioctl(syscall.TIOCSWINSZ, unsafe.Pointer(&size))
	slave, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	s.must(err)
	defer func() { _ = slave.Close() }()
	self, err := os.Executable()
	s.must(err)
	t := &terminal{stage: s, process: exec.CommandContext(s.Context(), self, args...), keyboard: master}
	t.process.Env, t.process.SysProcAttr = []string{asProgram + "=1"}, controlplane.DieWithParent()
	t.process.Stdin, t.process.Stdout, t.process.Stderr = slave, slave, slave
	s.must(t.process.Start())
	go func() {
		_, _ = io.Copy(t, master)
		_ = master.Close()
	}()
	return t
}

func (t *terminal) Write(text []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.screen.Write(text)
}

func (t *terminal) shown() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.screen.String()
}

func (t *terminal) shows(text string) {
	t.Helper()
	t.eventually(func() error {
		if !strings.Contains(t.shown(), text) {
			return fmt.Errorf("the terminal does not show %q: %q", text, t.shown())
		}
		return nil
	})
}

func (t *terminal) enter(line string) {
	t.Helper()
	_, err := fmt.Fprintln(t.keyboard, line)
	t.must(err)
}

// answer types a line at a prompt, which must stay the last thing on the screen for longer than a progress line takes to appear.
func (t *terminal) answer(prompt, line string) {
	t.Helper()
	t.shows(prompt)
	if time.Sleep(1500 * time.Millisecond); !strings.HasSuffix(t.shown(), prompt) {
		t.Errorf("the prompt %q was written over: %q", prompt, t.shown())
	}
	t.enter(line)
}

const asksForCode = `printf 'Code for %s: ' "${WHO:-you}" >&2; read -r code; [ "$code" = 1234 ] && grant`

func TestALoginMayPromptOnTheTerminal(t *testing.T) {
	s := newStage(t)
	p := s.withPlugin(asksForCode)
	run := s.onTerminal("--kubeconfig", p.kubeconfig, "-n", s.namespace)
	run.answer("Code for you: ", "1234")
	if err := run.process.Wait(); err != nil || p.runs() != 1 {
		t.Errorf("%v after %d runs of the plugin: %q", err, p.runs(), run.shown())
	}
}

func TestTheLoginsOfSeveralContextsTakeTurns(t *testing.T) {
	s := newStage(t)
	p := s.withPlugin(asksForCode)
	config, err := clientcmd.LoadFromFile(p.kubeconfig)
	s.must(err)
	for _, name := range []string{"east", "west"} {
		config.AuthInfos[name] = config.AuthInfos["test"].DeepCopy()
		config.AuthInfos[name].Exec.Env = []clientcmdapi.ExecEnvVar{{Name: "WHO", Value: name}}
		config.Contexts[name] = &clientcmdapi.Context{Cluster: "test", AuthInfo: name}
	}
	s.must(clientcmd.WriteToFile(*config, p.kubeconfig))
	run := s.onTerminal("--kubeconfig", p.kubeconfig, "-n", s.namespace, "--context=east", "--context=west")
	run.answer("Code for east: ", "1234")
	run.answer("Code for west: ", "1234")
	if err := run.process.Wait(); err != nil || p.runs() != 2 {
		t.Errorf("%v after %d runs of the plugin: %q", err, p.runs(), run.shown())
	}
}

func TestALoginDoesNotReadTheAgentsMessages(t *testing.T) {
	s := newStage(t)
	p := s.withPlugin(`if [ -t 0 ]; then echo "it has the input" >&2; else echo "it has no input" >&2; fi; grant`)
	run := s.onTerminal("mcp", "--kubeconfig", p.kubeconfig, "-n", s.namespace)
	run.enter(`{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}}`)
	run.shows("serverInfo")
	run.enter(`{"jsonrpc": "2.0", "method": "notifications/initialized"}`)
	run.enter(`{"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "explain", "arguments": {}}}`)
	run.shows("it has no input")
	run.shows("structuredContent")
}
