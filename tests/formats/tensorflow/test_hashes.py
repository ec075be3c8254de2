import pytest

from explorer.formats.tensorflow.hashes import fingerprint

# From tf.fingerprint, on both sides of each length at which FarmHash changes its method.
FINGERPRINTS = {
    0: 11160318154034397263,
    1: 11491541982719367870,
    3: 18152071232520205622,
    4: 18034463097858487260,
    7: 13221767911983228422,
    8: 4330504473742704204,
    16: 11646678797604930441,
    17: 5427676539584331292,
    32: 16256662648158818877,
    33: 14736639065697592021,
    64: 10617825087145452369,
    65: 15518847966520648920,
    128: 1418817844208837954,
    129: 13572751088827555786,
    200: 202520530910294351,
}


@pytest.mark.parametrize("size", FINGERPRINTS)
def test_a_fingerprint_is_that_of_tensorflow(size):
    assert fingerprint(bytes((7 * at + 200) % 256 for at in range(size))) == FINGERPRINTS[size]
