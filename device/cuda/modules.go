package cuda

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/spillway-engine/spillway/internal/kernel"
)

// knownCodes is how many [kernel.Code] values are recognised by their address.
const knownCodes = 4096

// mostInBackground compiles run at once. Part of NVRTC is serial, so more only delay the one that is waited for.
const mostInBackground = 8

// plainShared is the dynamic shared memory that needs no asking: a function has 48 KiB, less its static share.
const plainShared = 16 << 10

// modules holds the code that is loaded on the card. It stays there until Close, as queued work may use it.
type modules struct {
	compiler
	byCode *lru.Cache[instance[*kernel.Code], uintptr]
	// background has a token for each core that compiles, or loads a library, ahead of need.
	background chan struct{}

	mu       sync.Mutex
	bySource map[instance[string]]*module
}

// instance names loaded code. Code that is [kernel.Code.Serial] is loaded for each lane, and any other for all.
type instance[T comparable] struct {
	of   T
	lane kernel.Lane
}

func (g *gpu) instanceOf(code *kernel.Code) instance[*kernel.Code] {
	if code.Serial {
		return instance[*kernel.Code]{code, g.lane}
	}
	return instance[*kernel.Code]{of: code}
}

// module is one source text. Its lock is held while it compiles, so only those who need it wait.
type module struct {
	mu        sync.Mutex
	handle    uintptr
	functions map[string]uintptr
	// asked says that it is to be loaded in the background, cached that this needs no compiling, and settled that it has been tried.
	asked, cached, settled atomic.Bool
}

func newModules(compiler compiler) (*modules, error) {
	byCode, err := lru.New[instance[*kernel.Code], uintptr](knownCodes)
	background := make(chan struct{}, min(max(runtime.GOMAXPROCS(0)-1, 1), mostInBackground))
	return &modules{compiler: compiler, byCode: byCode, bySource: map[instance[string]]*module{}, background: background}, err
}

// function returns the driver's handle of code.
func (ms *modules) function(c *caller, code *kernel.Code) (uintptr, error) {
	key := c.gpu.instanceOf(code)
	if function, ok := ms.byCode.Get(key); ok {
		return function, nil
	}
	function, err := ms.module(code.Source, key.lane).function(c, ms.compile, code)
	if err != nil {
		return 0, fmt.Errorf("load the kernel %s: %w", code.Entry, err)
	}
	ms.byCode.Add(key, function)
	return function, nil
}

// Ready implements [kernel.Preparer].
func (c *caller) Ready(code *kernel.Code) bool { return c.gpu.prepare(code) }

func (g *gpu) prepare(code *kernel.Code) (ready bool) {
	ms, key := g.modules, g.instanceOf(code)
	if ms.byCode.Contains(key) {
		return true
	}
	m := ms.module(code.Source, key.lane)
	if !m.settled.Load() && !m.asked.Swap(true) {
		m.cached.Store(ms.cached != nil && ms.cached(code.Source))
		g.inBackground(func(c *caller) {
			m.mu.Lock()
			defer m.mu.Unlock()
			_, _ = m.load(c, ms.compile, code) // a launch tries again, and reports the error
		})
	}
	return m.settled.Load() || m.cached.Load()
}

func (ms *modules) module(text string, lane kernel.Lane) *module {
	source := instance[string]{text, lane}
	ms.mu.Lock()
	defer ms.mu.Unlock()
	m := ms.bySource[source]
	if m == nil {
		m = &module{functions: map[string]uintptr{}}
		ms.bySource[source] = m
	}
	return m
}

// allowShared lets a function have that many bytes of dynamic shared memory.
func (ms *modules) allowShared(c *caller, function uintptr, bytes int) error {
	if bytes <= plainShared {
		return nil
	}
	ms.mu.Lock()
	defer ms.mu.Unlock()
	allowed, err := c.get(cuFuncGetAttribute, functionMaxDynamicShared, function)
	if err == nil && int(allowed) < bytes {
		err = c.call(cuFuncSetAttribute, function, functionMaxDynamicShared, uintptr(bytes))
	}
	if err != nil {
		return fmt.Errorf("ask for %d bytes of shared memory: %w", bytes, err)
	}
	return nil
}

// function is load for a launch, whose statistics are told of the time that it waits.
func (m *module) function(c *caller, compile compileFunc, code *kernel.Code) (uintptr, error) {
	start, waits := time.Now(), !m.settled.Load()
	m.mu.Lock()
	defer m.mu.Unlock()
	function, err := m.load(c, compile, code)
	if waits && m.handle != 0 {
		c.gpu.Compiles().Add(code.Entry, start)
	}
	return function, err
}

// load returns the driver's handle of code. The caller holds m.mu.
func (m *module) load(c *caller, compile compileFunc, code *kernel.Code) (uintptr, error) {
	defer m.settled.Store(true)
	if function, ok := m.functions[code.Entry]; ok {
		return function, nil
	}
	if m.handle == 0 {
		image, err := compile(code.Source)
		if err != nil {
			return 0, err
		}
		handle, err := c.get(cuModuleLoadData, c.hold(image))
		if err != nil {
			return 0, err
		}
		m.handle = handle
	}
	function, err := c.get(cuModuleGetFunction, m.handle, c.hold([]byte(code.Entry+"\x00")))
	if err == nil {
		m.functions[code.Entry] = function
	}
	return function, err
}

func (ms *modules) close(c *caller) (err error) {
	ms.mu.Lock()
	defer ms.mu.Unlock()
	for _, m := range ms.bySource {
		if m.handle != 0 {
			err = errors.Join(err, c.call(cuModuleUnload, m.handle))
		}
	}
	ms.byCode.Purge()
	return err
}
