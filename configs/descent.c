/* Coordinate descent for the dense Lasso, as a sparsebench solver. A budget is a number of sweeps.
 * docs/languages.md describes the protocol. Build it with: cc -O2 -o descent descent.c -lm */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double *A, *y, lam = -1;
static long n, p;

static double *read_doubles(const char *path, long count) {
  double *values = malloc(count * sizeof *values);
  FILE *file = fopen(path, "rb");
  if (!values || !file || fread(values, sizeof *values, count, file) != (size_t)count) {
    perror(path);
    exit(1);
  }
  fclose(file);
  return values;
}

static double dot(const double *a, const double *b) {
  double sum = 0;
  for (long i = 0; i < n; i++) sum += a[i] * b[i];
  return sum;
}

static double now(void) {
  struct timespec moment;
  clock_gettime(CLOCK_MONOTONIC, &moment);
  return moment.tv_sec + 1e-9 * moment.tv_nsec;
}

/* Everything that is derived from the data is on the clock, and each call starts from zero. */
static void run(long sweeps) {
  double began = now();
  double *x = calloc(p, sizeof *x), *squares = malloc(p * sizeof *squares);
  double *r = memcpy(malloc(n * sizeof *r), y, n * sizeof *r);
  for (long j = 0; j < p; j++) squares[j] = dot(A + j * n, A + j * n);
  for (long sweep = 0; sweep < sweeps; sweep++) {
    for (long j = 0; j < p; j++) {
      if (squares[j] == 0) continue;
      const double *column = A + j * n;
      double pull = dot(column, r) + squares[j] * x[j];
      double change = copysign(fmax(fabs(pull) - lam, 0), pull) / squares[j] - x[j];
      x[j] += change;
      for (long i = 0; change != 0 && i < n; i++) r[i] -= change * column[i];
    }
  }
  printf("result %.17g", now() - began);
  for (long j = 0; j < p; j++) printf(" %.17g", x[j]);
  printf("\n");
  free(x);
  free(squares);
  free(r);
}

int main(void) {
  char line[8192], path[4096];
  long rows, budget;
  while (fgets(line, sizeof line, stdin)) {
    sscanf(line, "set lam %lf", &lam);
    if (sscanf(line, "array A float64 %ld %ld %4095[^\n]", &n, &p, path) == 3)
      A = read_doubles(path, n * p);
    if (sscanf(line, "array y float64 %ld 1 %4095[^\n]", &rows, path) == 2)
      y = read_doubles(path, rows);
    if (strcmp(line, "load\n") == 0) puts(A && lam >= 0 ? "ready" : "skip it solves the dense Lasso");
    if (sscanf(line, "run %ld", &budget) == 1) run(budget);
    fflush(stdout);
  }
  return 0;
}
