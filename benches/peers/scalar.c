// The simulator's two kernels as plain loops: scalar product|attention < floats > floats
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { SIZE = 256, TOKENS = 4096, HEAD = 64 };

static int product(void) {
  static float factors[2][SIZE][SIZE], c[SIZE][SIZE];
  if (fread(factors, sizeof factors, 1, stdin) != 1)
    return 1;
  for (int row = 0; row < SIZE; row++)
    for (int column = 0; column < SIZE; column++) {
      float sum = 0;
      for (int k = 0; k < SIZE; k++)
        sum += factors[0][row][k] * factors[1][k][column];
      c[row][column] = sum;
    }
  return fwrite(c, sizeof c, 1, stdout) != 1;
}

static int attention(void) {
  static float in[3][TOKENS][HEAD], out[TOKENS][HEAD], scores[TOKENS];
  if (fread(in, sizeof in, 1, stdin) != 1)
    return 1;
  for (int query = 0; query < TOKENS; query++) {
    float high = -INFINITY, total = 0;
    for (int key = 0; key < TOKENS; key++) {
      float sum = 0;
      for (int d = 0; d < HEAD; d++)
        sum += in[0][query][d] * in[1][key][d];
      scores[key] = sum / sqrtf(HEAD);
      high = scores[key] > high ? scores[key] : high;
    }
    for (int key = 0; key < TOKENS; key++) {
      float weight = expf(scores[key] - high);
      total += weight;
      for (int d = 0; d < HEAD; d++)
        out[query][d] += weight * in[2][key][d];
    }
    for (int d = 0; d < HEAD; d++)
      out[query][d] /= total;
  }
  return fwrite(out, sizeof out, 1, stdout) != 1;
}

int main(int count, char **arguments) {
  return count == 2 && strcmp(arguments[1], "product") == 0 ? product() : attention();
}
