// Package policy proves that one merged config is no looser than another. It does no I/O.
//
// Whatever it cannot prove, it calls looser.
//
// For ordered rules, it drops what both lists share, splits tool names into classes, and walks the product of the
// patterns' automata within a budget. The first state in which the new list is looser spells the example that the
// review shows. A seeded property test holds this against brute force.
package policy
