package metrics

import (
	"sync"
	"time"
)

const (
	// surveyLifetime is how long a result serves, however many scrapers there are.
	surveyLifetime = 5 * time.Second
	// surveyPatience is how long scrapes wait for a new result before they do with the last.
	surveyPatience = time.Second
)

// Survey holds figures that are slow to get, from shards or from files. They are got only when someone scrapes, by one
// goroutine at a time.
type Survey[Result any] struct {
	take func() Result

	mu         sync.Mutex
	result     Result
	began, end time.Time
	running    chan struct{} // closed at the end; nil between surveys
	closed     bool
}

// NewSurvey returns a Survey that has not called take yet.
func NewSurvey[Result any](take func() Result) *Survey[Result] { return &Survey[Result]{take: take} }

// Latest returns the newest result, which nobody may change, or the zero value if there is none yet.
func (s *Survey[Result]) Latest() Result {
	if running, began := s.refresh(); running != nil {
		select {
		case <-running:
		case <-time.After(time.Until(began.Add(surveyPatience))):
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.result
}

func (s *Survey[Result]) refresh() (running <-chan struct{}, began time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil && !s.closed && time.Since(s.end) >= surveyLifetime {
		s.running, s.began = make(chan struct{}), time.Now()
		go s.run()
	}
	return s.running, s.began
}

func (s *Survey[Result]) run() {
	result := s.take()
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.running)
	s.result, s.end, s.running = result, time.Now(), nil
}

// Close returns once take will never run again.
func (s *Survey[Result]) Close() {
	s.mu.Lock()
	running := s.running
	s.closed = true
	s.mu.Unlock()
	if running != nil {
		<-running
	}
}
