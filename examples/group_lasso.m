% A solver in Octave, for the penalised form at p = 2: accelerated proximal gradient, which stops on the duality gap.
%
%   bgsc check-solver --command "octave-cli -q examples/group_lasso.m" --supports groups

folder = argv(){end};
given = @(name) dlmread(fullfile(folder, [name '.csv']), ',');
assert(given('protocol') == 1);
D = given('D');
X = given('X');
lam = given('lam');
blocks = given('blocks') + 1;  % The labels count from 0.
groups = given('groups') + 1;

norms = @(C) sqrt(accumarray(blocks, sum(C .^ 2, 2)));
inner = @(A, B) A(:)' * B(:);
lipschitz = norm(D) ^ 2;
answer = zeros(size(D, 2), size(X, 2));
for group = 1:max(groups)
  Y = X(:, groups == group);
  C = zeros(size(D, 2), size(Y, 2));
  ahead = C;
  age = 0;
  while true
    R = Y - D * C;
    Theta = R / max(1, max(norms(D' * R)) / lam);
    primal = inner(R, R) / 2 + lam * sum(norms(C));
    if primal - inner(Y - Theta / 2, Theta) <= 1e-7 * primal
      break
    end
    Z = ahead + D' * (Y - D * ahead) / lipschitz;
    factors = 1 - lam ./ max(lipschitz * norms(Z), lam);
    next = Z .* factors(blocks);
    age = (age + 1) * (inner(ahead - next, next - C) <= 0);  % The momentum restarts when it points uphill.
    ahead = next + age / (age + 3) * (next - C);
    C = next;
  end
  answer(:, groups == group) = C;
end

dlmwrite(fullfile(folder, 'C.csv'), answer, 'precision', '%.17g');
