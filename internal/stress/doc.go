// Package stress holds the tests that misuse or wear the whole library: fuzzing, long runs and exhausted resources.
package stress
