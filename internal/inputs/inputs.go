// Package inputs records all that a decision learns from outside the process, so that a later process can
// put the same questions and tell whether it would decide the same.
//
// That holds only if the record is whole. So code that decides reads the disk, the environment and the clock
// through functions that call Note, and the linter refuses any other way.
package inputs

import (
	"crypto/sha256"
	"sync"
	"sync/atomic"
	"time"
)

// Kind is the way in which a question is put. The values are stored, for this build only.
type Kind byte

// The kinds, each with the function that puts it.
const (
	Variable Kind = iota + 1 // Getenv
	Type                     // TypeOf
	Stat                     // StatusOf
	Link                     // Readlink
	RealPath                 // EvalSymlinks
	Names                    // ReadNames
	File                     // statefile.Read
	Content                  // a snapshot's read of a file
	Listing                  // a snapshot's listing of a folder
	Nested                   // a snapshot's search of the tree
)

// Question is one thing that was asked of the system. Limit is set for a File.
type Question struct {
	Kind    Kind
	Subject string
	Limit   int64
}

// Fact is a question with the hash of its answer, and the text of its error if it had one.
type Fact struct {
	Question
	Answer  [sha256.Size]byte
	Failure string
}

// Log gathers facts from every goroutine. A fact too many costs time, and does no harm.
type Log struct {
	mutex   sync.Mutex
	facts   []Fact
	at      map[Question]int
	until   time.Time
	spoiled bool
}

var open atomic.Pointer[Log]

// Record opens a log for about that many facts, which hold until the given time at the latest.
// A process has one at a time: any other is spoiled from the start.
func Record(facts int, until time.Time) *Log {
	log := &Log{facts: make([]Fact, 0, facts), at: make(map[Question]int, facts), until: until}
	if !open.CompareAndSwap(nil, log) {
		log.spoiled = true
	}
	return log
}

// Close returns the facts in the order of their first asking, and the time at which they run out.
// It reports false if they do not account for all that happened.
func (l *Log) Close() (facts []Fact, until time.Time, whole bool) {
	open.CompareAndSwap(l, nil)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.facts, l.until, !l.spoiled
}

// Has reports whether the fact's question has been put, and had that answer.
func (l *Log) Has(fact Fact) bool {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	i, asked := l.at[fact.Question]
	return asked && !l.spoiled && l.facts[i] == fact
}

// Recording reports whether a log is open, for a caller whose answer is costly to put together.
func Recording() bool { return open.Load() != nil }

// Note records an answer or an error.
func Note(question Question, answer []byte, err error) {
	log := open.Load()
	if log == nil {
		return
	}
	fact := Fact{Question: question, Answer: sha256.Sum256(answer)}
	if err != nil {
		fact.Failure = err.Error()
	}
	log.mutex.Lock()
	defer log.mutex.Unlock()
	if i, asked := log.at[question]; !asked {
		log.at[question], log.facts = len(log.facts), append(log.facts, fact)
	} else if log.facts[i] != fact {
		log.spoiled = true
	}
}

// Spoil says that something was learnt that no question stands for.
func Spoil() {
	if log := open.Load(); log != nil {
		log.mutex.Lock()
		defer log.mutex.Unlock()
		log.spoiled = true
	}
}

// Reached reports whether now is at or past a deadline. If it is not, the log runs out then.
func Reached(now, deadline time.Time) bool {
	if !now.Before(deadline) {
		return true
	}
	if log := open.Load(); log != nil {
		log.mutex.Lock()
		defer log.mutex.Unlock()
		if deadline.Before(log.until) {
			log.until = deadline
		}
	}
	return false
}
